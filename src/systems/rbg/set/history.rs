//! Earlier templates, and the choice of one to go back to.

use super::revisions::stored;
use super::spec::SetSpec;
use crate::model::hint::Command;
use crate::model::{History, Object, Problem, Result, Revision};
use crate::sim::Context;
use crate::systems::rbg::address::Address;
use crate::systems::rbg::effect::Effect;
use crate::systems::rbg::simulation::Simulation;
use crate::systems::rbg::template::Template;

/// A ControllerRevision's number, the object, and the template in it.
pub type Stored<'a> = (i64, &'a Object, Template);

pub fn templates<'a>(spec: &'a SetSpec, cx: Context<'a>) -> Result<Vec<Stored<'a>>> {
    let read = |(number, revision): (i64, &'a Object)| {
        let template = &revision.value()["data"]["spec"][spec.release.api.template];
        Ok((number, revision, Template::read(template, revision, "data.spec")?))
    };
    stored(&spec.object, cx.snapshot).into_iter().map(read).collect()
}

pub fn history(spec: &SetSpec, cx: Context) -> Result<History> {
    let revisions = fold(&templates(spec, cx)?, &spec.template, &spec.address);
    Ok(History { target: spec.object.reference(), role: None, revisions })
}

/// Neighbours with one template become one revision, under the last of their numbers.
pub fn fold(stored: &[Stored], current: &Template, address: &Address) -> Vec<Revision> {
    let mut revisions = Vec::new();
    let mut earlier: Option<&Template> = None;
    for run in stored.chunk_by(|a, b| a.2.same(&b.2)) {
        let (Some((_, first, template)), Some((number, ..))) = (run.first(), run.last()) else { continue };
        revisions.push(Revision {
            revision: *number,
            created: Some(first.meta().creation_timestamp.clone()).filter(|created| !created.is_empty()),
            current: template.same(current),
            changes: earlier
                .map(|from| Effect::between(from, template, &address.templates).changes)
                .unwrap_or_default(),
        });
        earlier = Some(template);
    }
    revisions
}

/// The revision with this number or, without one, the last that `differs` from the spec.
pub fn choose_revision<'a>(
    owner: &Object,
    revisions: Vec<(i64, &'a Object)>,
    number: Option<i64>,
    differs: impl Fn(&Object) -> bool,
    history_command: Command,
) -> Result<&'a Object> {
    let chosen = revisions
        .into_iter()
        .rfind(|&(own, revision)| number.map_or_else(|| differs(revision), |number| number == own));
    chosen.map(|(_, revision)| revision).ok_or_else(|| {
        let missing = number.map_or("earlier template".to_owned(), |number| format!("revision {number}"));
        Problem::error(format!("{owner} has no {missing} to go back to")).with_hint(history_command)
    })
}

/// Whether each member runs either the template that is given up or the one that is restored.
///
/// Only then is a canary over. Otherwise it still guards members against a template they never ran.
pub fn only_canaries_differ(live: &SetSpec, restored: SetSpec, cx: Context) -> Result<bool> {
    let mut simulation = Simulation::of(live.clone(), cx)?;
    let canaries = simulation.members().into_iter().filter(|member| simulation.is_updated(member)).count();
    simulation.adopt(restored);
    let members = simulation.members();
    Ok(canaries + members.iter().filter(|member| simulation.is_updated(member)).count() == members.len())
}
