//! The terms in which an operation is declared.

pub mod at;
pub mod effect;
pub mod operation;
pub mod wire;
