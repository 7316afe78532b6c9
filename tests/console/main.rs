//! The console, driven key by key over the simulator, on paused time.
#![allow(clippy::unwrap_used, clippy::panic, reason = "helpers of tests fail by panicking")]

mod acting;
#[path = "../common/mod.rs"]
mod common;
mod demos;
mod desk;
#[path = "../common/fleet.rs"]
mod fleet;
mod frames;
mod getting_around;
mod overview;
mod screenshots;
mod svg;
mod views;
