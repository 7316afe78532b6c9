//! Scenarios by name.

use color_eyre::eyre::{Result, eyre};

use crate::{sandbox::Incident, simulator::Scenario};

pub fn scenario(name: &str) -> Result<Scenario> {
    name.parse().map_err(|_| match name.parse::<Incident>() {
        Ok(_) => eyre!("{name} is staged on real servers only: run `chtriage demo {name} --real`"),
        Err(_) => eyre!("there is no scenario {name}; `chtriage demo --list` names them"),
    })
}
