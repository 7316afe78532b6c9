#![allow(dead_code, unused_imports)]
mod model;
mod diagnosis;
mod watch;
mod clickhouse;
mod actions;
mod simulator;
mod sandbox;
mod recording;
#[cfg(test)]
mod testing;
