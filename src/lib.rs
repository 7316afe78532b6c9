#![allow(dead_code, unused_imports)]
mod model;
mod diagnosis;
mod watch;
mod clickhouse;
mod actions;
#[cfg(test)]
mod testing;
