//! What a rule has to say, and what it may.

use crate::{
    diagnosis::{cure::Cure, docket::Docket, finding::Finding, inquiry::Inquiry},
    model::{ChainLink, NodeId, Severity, Step},
    sources::Source,
};

pub trait Rule {
    /// Files the causes that no traced wait has led to.
    fn detect<'a>(&self, _inquiry: &Inquiry<'a>, _docket: &mut Docket<'a>) {}

    /// A warning, or critical if a client feels it.
    fn severity(&self, finding: &Finding) -> Severity {
        finding.felt_severity().max(Severity::Warning)
    }

    /// The details that would add to its evidence, or sharpen its cures.
    fn details_wanted(&self, _finding: &Finding) -> Vec<(NodeId, Source)> {
        Vec::new()
    }

    fn summary(&self, finding: &Finding) -> String;

    /// About the cause. A line for each victim follows it.
    fn evidence(&self, finding: &Finding) -> Vec<String> {
        finding.details()
    }

    fn chain(&self, finding: &Finding) -> Vec<ChainLink> {
        finding.victim_chain()
    }

    fn advice(&self, finding: &Finding) -> Vec<String>;

    /// Only those that the evidence says will work, the best first.
    fn cures<'a>(&self, _finding: &'a Finding) -> Vec<Cure<'a>> {
        Vec::new()
    }

    fn advice_against(&self, _finding: &Finding, _step: &Step) -> Option<String> {
        None
    }
}

/// Makes `Kind` from `Name => rule` lines, so that no kind can be without its rule.
macro_rules! kinds {
    ($($kind:ident => $rule:expr,)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, strum::Display, strum::EnumString)]
        #[serde(rename_all = "kebab-case")]
        #[strum(serialize_all = "kebab-case")]
        pub enum Kind {
            $($kind,)+
        }

        impl Kind {
            pub const ALL: &[Self] = &[$(Self::$kind,)+];

            pub(super) fn rule(self) -> &'static dyn Rule {
                match self {
                    $(Self::$kind => &$rule,)+
                }
            }
        }
    };
}

pub(super) use kinds;
