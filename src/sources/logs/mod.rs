//! The server's logs. Each has one cursor, and the sources ask what it has gathered.
//!
//! To learn more from a log, add a column or a condition to its digest here, and no second scan.

pub mod cursor;
pub mod deliveries;
pub mod failures;
pub mod orders;
pub mod parts;
pub mod queries;
