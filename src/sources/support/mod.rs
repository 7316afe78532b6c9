//! What the sources share.

pub mod catalog;
pub mod declaration;
pub mod keeper;
pub mod readings;
pub mod registry;
pub mod server;
pub mod skim;
mod unloaded;
