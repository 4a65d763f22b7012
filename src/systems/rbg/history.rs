//! A group's earlier templates, role by role, and the way back to them.

use std::cell::LazyCell;
use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::api::Api;
use super::edit::Roles;
use super::parts::Group;
use super::role::{Role, TEMPLATE_FIELDS};
use super::set::{describe_history, only_canaries_differ};
use super::set_spec::stored;
use super::template::{Template, tidy};
use crate::model::sealed::{self, Vault};
use crate::model::stored::{Record, SEALED};
use crate::model::value::{entry, items, named, remove, set};
use crate::model::{CONTROLLER_REVISION, Draft, History, Object, Problem, Result, diff};
use crate::sim::history::Stored;
use crate::sim::{self, Change, SetForecast};

fn spec_in(revision: &Object) -> &Value {
    &revision.value()["data"]["spec"]
}

/// All groups of a set have the same roles, so the first one's revisions stand for all.
fn first_group<'a>(roles: &Roles<'a>) -> Result<Group<'a>> {
    let message = format!("{} has no group, and so no revisions", roles.holder);
    let first = roles.groups.first().ok_or_else(|| Problem::error(message).with_hint(roles.command("get", None)))?;
    Group::unchanged(first, roles.cx)
}

/// The revisions that an undo needs and that RBG is about to drop: it keeps five, and a pause or promotion makes one.
#[derive(Serialize, Deserialize)]
struct Kept {
    /// The spec in each, by number.
    revisions: Vec<(i64, Value)>,
}

impl Record for Kept {
    const NAME: &str = "revisions";
    const NEWEST_FORMAT: u64 = SEALED;
}

const MOST_STORED: usize = 5;
/// All annotations of an object share 256 KiB, and last-applied takes its part.
const MAX_BYTES: usize = 64 << 10;

/// RBG's revisions, after those of our record that it no longer has.
fn revisions(roles: &Roles, group: &Object) -> Result<Vec<Stored<Object>>> {
    let stored = stored(group, roles.cx.snapshot);
    let (mut all, vault) = (Vec::new(), LazyCell::new(|| Vault::of(roles.spec(roles.holder.value()))));
    for (number, mut spec) in Kept::read(roles.holder.value())?.into_iter().flat_map(|kept| kept.revisions) {
        if stored.first().is_some_and(|oldest| number < oldest.number) {
            vault.open(&mut spec);
            let (api_version, kind) = ("apps/v1", CONTROLLER_REVISION.name);
            let revision =
                json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": ""}, "data": {"spec": spec}});
            all.push(Stored { number, created: None, template: Object::from_value(&revision)? });
        }
    }
    Ok(all.into_iter().chain(stored.iter().map(|it| it.map(|&revision| revision.clone()))).collect())
}

/// Records, with a write that is made anyway, each role's last other template if the write could cost it.
pub fn keep(roles: &Roles, draft: &mut Draft) -> Result<()> {
    let drafted = roles.spec(draft.current(roles.holder)).clone();
    let Some(group) = roles.groups.first().filter(|_| drafted != *roles.spec(roles.holder.value())) else {
        return Ok(());
    };
    let all = revisions(roles, group)?;
    // Two writes in a row may be planned on the same revisions.
    let at_risk = (all.len() + 2).saturating_sub(MOST_STORED);
    let last_other = |role: Role| {
        let stays = || {
            Role::find(role.api, roles.spec(roles.holder.value()), role.name())
                .is_some_and(|it| it.has_templates_of(role))
        };
        all.iter().rposition(|it| earlier(role, &it.template).is_some()).filter(|at| *at < at_risk && stays())
    };
    let needed: BTreeSet<_> = Role::all(Api::of(roles.holder), &drafted).filter_map(last_other).collect();
    let sealed = |at: usize| {
        let mut spec = spec_in(&all[at].template).clone();
        Vault::of(&drafted).seal(&mut spec);
        (all[at].number, spec)
    };
    let mut kept = Kept { revisions: needed.into_iter().map(sealed).collect() };
    while kept.encode().len() > MAX_BYTES {
        kept.revisions.remove(0);
    }
    if kept.revisions.is_empty() {
        Kept::erase(draft.edit(roles.holder))
    } else {
        kept.write(draft.edit(roles.holder))
    }
    Ok(())
}

pub fn history(roles: &Roles) -> Result<Vec<History>> {
    let group = first_group(roles)?;
    let all = revisions(roles, group.desired)?;
    let template = |role: Role| Template::read(&role.templates(), group.desired, role.name()).ok();
    let of_role = |role: Role| {
        let earlier = all.iter().filter_map(|it| {
            Some(Stored::of(
                &it.template,
                it.number,
                template(Role::find(role.api, spec_in(&it.template), role.name())?)?,
            ))
        });
        let (current, address) = (template(role).unwrap_or_default(), group.address(role.name(), Some(role)));
        let revisions = describe_history(&earlier.collect::<Vec<_>>(), &current, &address);
        History { target: roles.holder.reference(), role: Some(role.name().to_owned()), revisions }
    };
    Ok(roles.chosen(roles.spec(roles.holder.value()))?.into_iter().map(of_role).collect())
}

/// Restores templates only: counts, strategies and the list of roles stay as they are today.
pub fn undo(roles: &Roles, chosen: &[Role], number: Option<i64>, draft: &mut Draft) -> Result<()> {
    let group = first_group(roles)?;
    // The template has been put back already; another step back would return to the abandoned one.
    if number.is_none() && is_stranded(&group, chosen)? {
        return Ok(());
    }
    let differs = |revision: &Object| chosen.iter().any(|&role| earlier(role, revision).is_some());
    let revision =
        &sim::history::choose(revisions(roles, group.desired)?, number, differs, (roles.holder, roles.part))?;
    for &role in chosen {
        let Some(old) = earlier(role, revision) else { continue };
        restore_shared(roles, chosen, old, revision, draft)?;
        let Some(target) = roles.role_mut(role, draft) else { continue };
        let restored = tidy(old.value);
        for key in TEMPLATE_FIELDS {
            remove(target, &[key]);
            restored
                .get(key)
                .filter(|value| !value.is_null())
                .into_iter()
                .for_each(|value| set(target, &[key], value.clone()));
        }
        if is_back_to_stable(&group, old)? {
            roles.controls(role, draft)?.end_canary(draft)?;
        }
    }
    let (live, mut restored) = (roles.spec(roles.holder.value()), roles.spec(draft.current(roles.holder)).clone());
    if let Some(warning) = sealed::complete(&mut restored, live, roles.holder)? {
        *entry(draft.edit(roles.holder), roles.root) = restored;
        draft.warn(warning);
    }
    Ok(())
}

/// The role in `revision`, if it had other templates there.
fn earlier<'a>(role: Role, revision: &'a Object) -> Option<Role<'a>> {
    Role::find(role.api, spec_in(revision), role.name()).filter(|old| !old.has_templates_of(role))
}

fn is_stranded(group: &Group, chosen: &[Role]) -> Result<bool> {
    let is_meant = |set: &&SetForecast| chosen.iter().any(|role| set.role.as_deref() == Some(role.name()));
    Ok(sim::forecast(Change::none(group.desired, group.cx), group.cx)?
        .iter()
        .filter(is_meant)
        .any(SetForecast::is_stranded))
}

fn restore_shared(roles: &Roles, chosen: &[Role], old: Role, revision: &Object, draft: &mut Draft) -> Result<()> {
    let Some(name) = old.shared_name() else { return Ok(()) };
    let spec = roles.spec(draft.current(roles.holder));
    let is_news = |stored: &&Value| named(&spec["roleTemplates"], name).is_none_or(|now| !diff::same(now, stored));
    let Some(stored) = named(&spec_in(revision)["roleTemplates"], name).filter(is_news) else { return Ok(()) };
    let is_bystander = |role: &Role| chosen.iter().all(|each| each.name() != role.name());
    if let Some(other) = Role::all(old.api, spec).filter(is_bystander).find(|role| role.shared_name() == Some(name)) {
        let message = format!("the change is in the template {name}, which role {} uses too", other.name());
        return Err(Problem::refused(message).with_hint(roles.command("rollout undo", None)));
    }
    let mut shared = items(&spec["roleTemplates"]).to_vec();
    match shared.iter_mut().find(|each| each["name"] == name) {
        Some(current) => *current = tidy(stored),
        None => shared.push(tidy(stored)),
    }
    set(entry(draft.edit(roles.holder), roles.root), &["roleTemplates"], json!(shared));
    Ok(())
}

fn is_back_to_stable(group: &Group, old: Role) -> Result<bool> {
    let Some(part) = group.parts()?.into_iter().find(|part| part.role_name == old.name()) else { return Ok(false) };
    let Some(live) = &part.live else { return Ok(true) };
    let Ok(restored) = group.derive(old, Some(live), part.replicas)? else { return Ok(false) };
    if live.is(&group.operator.api.set) {
        return only_canaries_differ(&group.spec(&part, live)?, group.spec(&part, &restored)?, group.cx);
    }
    let against =
        |set: &Object| Ok(group.cx.registry.require(live)?.view(live, set, group.cx)?.pop().unwrap_or_default());
    let (now, then) = (against(live)?, against(&restored)?);
    Ok(now.updated() + then.updated() == now.instances.len())
}
