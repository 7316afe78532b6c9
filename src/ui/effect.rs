//! What the console asks to have done. It does nothing slow itself.

use std::sync::Arc;

use crate::{
    actions::{Confirmed, Request},
    diagnosis::Snapshot,
};

#[derive(Debug)]
pub enum Effect {
    Plan(Request),
    Run(Confirmed),
    Interrupt,
    Copy(String),
    Refresh,
    SaveReport(Arc<Snapshot>),
    SaveRecording,
    Quit,
}
