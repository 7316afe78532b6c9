//! How each fault is brought about. A staging returns once the server shows the fault's evidence.

pub mod queries;
pub mod replication;
pub mod storage;
pub mod writes;
