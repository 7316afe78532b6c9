//! What a rule does.

use crate::diagnosis::{docket::Docket, inquiry::Inquiry};

pub trait Rule {
    /// Files the causes that no traced wait has led to.
    fn detect<'a>(&self, inquiry: &Inquiry<'a>, docket: &mut Docket<'a>);
}
