//! How well something is known. There is no way to the rows that does not choose.

use std::fmt;

/// A reading, as far as it can be trusted.
#[derive(Clone, Copy, Debug)]
pub enum Seen<'a, T> {
    /// Whole, and from the latest read.
    Complete(T),
    /// From the latest read, but rows are missing.
    Cut(T, Unknown<'a>),
    /// The last answer of a source that has failed since, or of a node that is down.
    Stale(T, Unknown<'a>),
    Unread(Unknown<'a>),
}

/// What is not known, and why.
#[derive(Clone, Copy, Debug)]
pub struct Unknown<'a> {
    pub what: &'a str,
    pub why: &'a str,
}

impl fmt::Display for Unknown<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.what, self.why)
    }
}

impl<'a, T> Seen<'a, T> {
    /// For concluding that something is not there. Every guard and verification uses this.
    pub fn complete(self) -> Result<T, Unknown<'a>> {
        match self {
            Self::Complete(value) => Ok(value),
            Self::Cut(_, unknown) | Self::Stale(_, unknown) | Self::Unread(unknown) => Err(unknown),
        }
    }

    /// For evidence: what it holds is true now, and what it lacks proves nothing.
    pub fn fresh(self) -> Option<T> {
        match self {
            Self::Complete(value) | Self::Cut(value, _) => Some(value),
            Self::Stale(..) | Self::Unread(_) => None,
        }
    }

    /// For display, and for facts that do not age, such as which replica a node is.
    pub fn last_known(self) -> Option<T> {
        match self {
            Self::Complete(value) | Self::Cut(value, _) | Self::Stale(value, _) => Some(value),
            Self::Unread(_) => None,
        }
    }

    pub fn is_complete(&self) -> bool {
        matches!(self, Self::Complete(_))
    }

    #[inline]
    pub fn map<U>(self, change: impl FnOnce(T) -> U) -> Seen<'a, U> {
        match self {
            Self::Complete(value) => Seen::Complete(change(value)),
            Self::Cut(value, unknown) => Seen::Cut(change(value), unknown),
            Self::Stale(value, unknown) => Seen::Stale(change(value), unknown),
            Self::Unread(unknown) => Seen::Unread(unknown),
        }
    }
}

impl<'a, L: ?Sized> Seen<'a, &'a L> {
    /// The rows of [`Seen::fresh`], or none.
    pub fn fresh_rows<R>(self) -> &'a [R]
    where
        L: AsRef<[R]>,
    {
        self.fresh().map_or(&[], AsRef::as_ref)
    }

    /// The rows of [`Seen::last_known`], or none.
    pub fn last_rows<R>(self) -> &'a [R]
    where
        L: AsRef<[R]>,
    {
        self.last_known().map_or(&[], AsRef::as_ref)
    }
}
