#![allow(dead_code, unused_imports)]
mod model;
mod diagnosis;
mod watch;
mod clickhouse;
#[cfg(test)]
mod testing;
