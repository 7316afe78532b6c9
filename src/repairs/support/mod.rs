//! The terms in which a repair is declared, and the pieces that repairs share.

pub mod action;
pub mod comparison;
pub mod copy;
pub mod freeze;
pub mod repair;
pub mod steps;
