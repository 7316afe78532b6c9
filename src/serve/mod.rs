//! What a watch sees, over HTTP. Nothing here holds a writer or a gate, so nothing can be changed.

mod http;
mod metrics;
mod pages;
#[cfg(test)]
mod tests;

pub use http::start;
pub use pages::Pages;
