//! What `explain` says about the KubeBlocks kinds.

use super::pod::rules;
use super::release::{Release, Window};
use crate::model::{Explanation, Kind, Overrides, Result};

const POLICIES: &str = "The effects are those under PreferInPlace. podUpgradePolicy governs when a container's \
    name or image changes, and podUpdatePolicy otherwise.";
const CLAIMS: &str = "A new claim template makes a claim, which a pod mounts when it is next recreated. \
    A removed one keeps its claims, but with enableInstanceAPI they are deleted.";

/// `notes` are the kind's own.
pub fn explain(kind: &Kind, notes: &[&str], overrides: &Overrides) -> Result<Explanation> {
    let release = Release::from_overrides(overrides)?;
    let common = [POLICIES, CLAIMS];
    let per_pass = (release.traits.window == Window::PerPass)
        .then_some("rollingUpdate.replicas only slows an update down in this release, unless it is 0.");
    Ok(Explanation {
        kind: kind.name.to_owned(),
        controller: release.name(),
        rules: rules::explain(&release),
        notes: notes.iter().copied().chain(common).chain(per_pass).map(str::to_owned).collect(),
    })
}
