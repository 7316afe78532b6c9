#![allow(dead_code, unused_imports)]
mod model;
mod diagnosis;
#[cfg(test)]
mod testing;
