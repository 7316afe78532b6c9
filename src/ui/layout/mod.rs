//! Fits text and rows into a width. It knows nothing of the screen or the theme.

pub mod grid;
pub mod text;
