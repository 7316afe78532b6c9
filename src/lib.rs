#![allow(dead_code, unused_imports)]
mod model;
#[cfg(test)]
mod testing;
