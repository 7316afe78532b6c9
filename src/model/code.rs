//! The server's error codes that change what chtriage does.

pub const UNKNOWN_TABLE: u32 = 60;
pub const SYNTAX_ERROR: u32 = 62;
pub const NO_ELEMENTS_IN_CONFIG: u32 = 139;
pub const TIMEOUT_EXCEEDED: u32 = 159;
pub const READONLY: u32 = 164;
pub const REQUIRED_PASSWORD: u32 = 194;
pub const NO_REPLICA_HAS_PART: u32 = 234;
pub const ABORTED: u32 = 236;
pub const OUT_OF_MEMORY: u32 = 241;
pub const NOT_ENOUGH_SPACE: u32 = 243;
pub const SESSION_NOT_FOUND: u32 = 372;
pub const SESSION_IS_LOCKED: u32 = 373;
pub const THROW_IF: u32 = 395;
pub const SETTING_CONSTRAINT: u32 = 452;
pub const ACCESS_DENIED: u32 = 497;
pub const AUTHENTICATION_FAILED: u32 = 516;
pub const FAULT_INJECTED: u32 = 710;
