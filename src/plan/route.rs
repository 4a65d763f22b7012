//! From an intent to writes, on the objects where they last.

use std::rc::Rc;

use serde_json::Value;

use super::{Family, Scope, holds, warnings};
use crate::manifest;
use crate::model::{
    Applier, ChangeSet, Draft, Edit, FieldChange, FieldPath, Intent, Notice, Object, Problem, Reason, Request, Result,
    Snapshot, Tool, Write, diff, name_some, value,
};
use crate::sim::hold::{Applied, Holding};
use crate::sim::{Change, Context, Layout};

pub struct Routed {
    /// The object whose controller is asked for the forecast.
    pub root: Object,
    pub scope: Scope,
    pub writes: Vec<Write>,
    pub warnings: Vec<Notice>,
    /// Why no forecast for these writes can be trusted.
    pub unknown: Option<Notice>,
}

impl Routed {
    /// The root as it is written.
    pub fn desired(&self) -> &Object {
        let written = self.writes.iter().find_map(|write| match write {
            Write::Patch { desired, .. } if desired.reference().same_name(&self.root.reference()) => Some(desired),
            _ => None,
        });
        written.unwrap_or(&self.root)
    }

    pub fn change<'a>(&'a self, after: &'a Snapshot, cx: Context<'a>) -> Change<'a> {
        let name = self.root.reference();
        Change { live: cx.snapshot.find(&name), desired: after.find(&name).unwrap_or(&self.root), after }
    }
}

pub fn route(intent: &Intent, earlier: &Rc<ChangeSet>, cx: Context) -> Result<Routed> {
    // A manifest names no UID; the plan is about the object that now has its name.
    let live = cx.snapshot.find(&intent.target).filter(|_| intent.target.uid.is_none());
    let scope = Scope::new(live.map_or_else(|| intent.target.clone(), Object::reference), intent.part.clone());
    let creation = match intent.requests.first() {
        Some(Request::Apply(manifest)) if cx.snapshot.find(&intent.target).is_none() => {
            Some(new_object(manifest, intent.applier.is_some(), cx)?)
        }
        _ => None,
    };
    let family = match &creation {
        Some(object) => Family { object: object.clone(), root: object.clone(), foreign_owner: None },
        None => Family::find(&intent.target, cx)?,
    };
    check_current_replicas(intent, &scope, cx)?;
    let mut router = Router {
        intent,
        family: &family,
        scope: &scope,
        cx,
        draft: Draft::after(earlier.clone()),
        on_object: intent.direct,
        unknown: intent.unknown.clone(),
    };
    creation.iter().for_each(|object| router.draft.create(object));
    intent.requests.iter().try_for_each(|request| router.take(request))?;
    let Router { mut draft, on_object, unknown, .. } = router;
    holds::adjust(if on_object { &family.object } else { &family.root }, &intent.requests, &mut draft, cx)?;
    let own = effective(draft.writes()?, cx)?;
    warnings::check_writes(&own, &family, &mut draft, cx)?;
    // The manifest of a preview is the source that its tool delivers.
    let is_preview = intent.applier.as_ref().is_some_and(|it| !it.is_own) && intent.manifest().is_some();
    draft.warnings.retain(|warning| warning.code != Reason::Gitops || !is_preview);
    // An operation acts on the target as the other writes leave it.
    let is_operation = |write: &Write| cx.registry.operand(write.object()).is_some();
    let mut writes = [intent.beside.clone(), own].concat();
    writes.sort_by_key(is_operation);
    let created = writes.iter().filter(|write| is_operation(write)).map(|write| write.object().name().to_owned());
    let operations: Vec<_> = intent.operations.iter().cloned().chain(draft.operations).chain(created).collect();
    let is_change = !intent.requests.is_empty() || !operations.is_empty();
    let scope = Scope { operations: is_change.then_some(operations), ..scope };
    let (root, scope) =
        if on_object { (family.object, scope) } else { (family.root.clone(), scope.within(&family, cx)?) };
    Ok(Routed { root, scope, writes, warnings: draft.warnings, unknown })
}

struct Router<'a> {
    intent: &'a Intent,
    family: &'a Family,
    scope: &'a Scope,
    cx: Context<'a>,
    draft: Draft,
    /// Whether the change stays on the named object, past its owners.
    on_object: bool,
    unknown: Option<Notice>,
}

impl Router<'_> {
    fn take(&mut self, request: &Request) -> Result<()> {
        let object = &self.family.object;
        match request {
            Request::Edit(edit) => self.edit(edit),
            Request::EditOf(part, edit) => {
                let holder = if self.on_object { object } else { &self.family.root };
                Scope { part: Some(part.clone()), ..self.scope.clone() }.views(self.cx)?;
                self.cx.registry.require(holder)?.edit(holder, Some(part), edit, &mut self.draft, self.cx)
            }
            Request::Operate(operation) => {
                let (holder, part) = self.addressee()?;
                self.cx.registry.require(&holder)?.operate(
                    &holder,
                    part.as_deref(),
                    operation,
                    &mut self.draft,
                    self.cx,
                )
            }
            Request::Apply(manifest) => {
                let manifest = manifest.value();
                let desired = self.merge_manifest(manifest)?;
                self.replace(desired)?;
                let controller = self.cx.registry.require(object)?;
                let converted = controller.convert(manifest, object)?;
                let last = manifest::last_applied(object.value())?;
                // The last manifest may be of another version of the API too.
                let last = if last.is_null() {
                    last
                } else {
                    controller.convert(&last, object).ok().flatten().unwrap_or(last)
                };
                let applied = Applied { manifest: converted.as_ref().unwrap_or(manifest), last };
                let is_stored = self.cx.snapshot.find(&object.reference()).is_some();
                if is_stored {
                    controller.complete(object, &mut self.draft, self.cx)?;
                }
                if is_stored && self.other_tool().is_none() {
                    controller.hold(object, None, &Holding::Keep(&applied), &mut self.draft, self.cx)
                } else {
                    Ok(())
                }
            }
            Request::Patch(patch) => {
                let mut desired = self.draft.current(object).clone();
                json_patch::merge(&mut desired, patch);
                if Object::from_value(&desired)?.reference() != object.reference() {
                    return Err(Problem::error(format!("--patch would change the identity of {object}"))
                        .with_hint("patch its spec, labels or annotations"));
                }
                self.replace(desired)
            }
        }
    }

    /// A tool that writes otherwise than this one, and knows nothing of holds.
    fn other_tool(&self) -> Option<&Applier> {
        self.intent.applier.as_ref().filter(|applier| applier.tool != Tool::Kubectl && !applier.is_own)
    }

    /// The object that is asked to spell a request, and the part of it that is meant.
    fn addressee(&self) -> Result<(Object, Option<String>)> {
        Ok(match self.on_object {
            true => (self.family.object.clone(), self.intent.part.clone()),
            false => (self.family.root.clone(), self.scope.part_in_head(self.family, self.cx)?),
        })
    }

    fn edit(&mut self, edit: &Edit) -> Result<()> {
        let (object, part) = &self.addressee()?;
        // The root would take the count for its own, such as the number of its groups.
        if matches!(edit, Edit::Replicas(_)) && part.is_none() && self.family.is_owned() && !self.on_object {
            return Err(Problem::usage(format!("{} has several parts, each with its own count", self.family.object))
                .with_hint("pick one with --role or --component"));
        }
        self.cx.registry.require(object)?.edit(object, part.as_deref(), edit, &mut self.draft, self.cx)
    }

    fn merge_manifest(&mut self, manifest: &Value) -> Result<Value> {
        let object = &self.family.object;
        let converted = self.cx.registry.require(object)?.convert(manifest, object)?;
        let manifest = converted.as_ref().unwrap_or(manifest);
        let (given, stored) = (value::text(&manifest["metadata"]["resourceVersion"]), &object.meta().resource_version);
        if !given.is_empty() && !stored.is_empty() && given != stored {
            let message = format!(
                "{object} has changed since its manifest was saved: that has resourceVersion {given}, not {stored}"
            );
            return Err(Problem::error(message)
                .with_hint("save it again, or remove metadata.resourceVersion from the manifest"));
        }
        if manifest["apiVersion"] != object.api_version() {
            let message = format!(
                "{object} is {} in the manifest, but is read as {}",
                value::text(&manifest["apiVersion"]),
                object.api_version()
            );
            return Err(Problem::error(message).with_hint(format!("convert the manifest to {}", object.version())));
        }
        let layout = self.cx.registry.require(object)?.layout();
        let (live, schema) = (self.draft.current(object), (layout.schema)(object));
        let applied = match &self.intent.applier {
            Some(applier) => manifest::delivery::apply_as(applier, live, manifest, &schema)?,
            None => manifest::apply(Some(live), manifest, &schema)?,
        };
        let kept = not_defaults(layout, &applied.desired, manifest, applied.kept);
        // Argo CD and Flux take a field by force.
        let yields = self.intent.applier.as_ref().is_some_and(|it| it.is_own || !it.manager.ends_with("-controller"));
        for (path, rival) in applied.conflicts.iter().filter(|_| yields) {
            let message = format!("{rival} has set {path} of {object}, which a server-side apply takes only by force");
            self.draft.warn(Notice::new(Reason::FieldConflict, message));
        }
        if let Some(Applier { tool, manager, .. }) = self.other_tool().cloned() {
            let how = if tool == Tool::Helm {
                "Helm's three-way merge"
            } else {
                &format!("a server-side apply by {manager}")
            };
            let notice = Notice::new(Reason::AppliedBy, format!("the release is written with {how}"));
            self.draft.warn(notice.with_hint("if not, pass --applied-by"));
            if !kept.is_empty() {
                let message = format!("nothing says whether {manager} removes {} of {object}", name_some(kept));
                let hint = "give the earlier release as --base, or make the dump with --show-managed-fields";
                self.unknown = Some(Notice::new(Reason::AppliedUnknown, message).with_hint(hint));
            }
        } else if !kept.is_empty() {
            let message = format!(
                "{object} has no last-applied annotation, so these fields stay although the manifest lacks them: {}",
                name_some(kept)
            );
            self.draft.warn(
                Notice::new(Reason::FieldsKept, message).with_hint("set a field to null in the manifest to remove it"),
            );
        }
        Ok(applied.desired)
    }

    fn lead_to(&self, edits: &[Edit], desired: &Object) -> Result<bool> {
        let (object, mut trial) = (&self.family.object, Draft::default());
        let controller = self.cx.registry.require(object)?;
        let is_made = edits.iter().all(|edit| controller.edit(object, None, edit, &mut trial, self.cx).is_ok());
        Ok(is_made && diff::same(&trial.current(object)["spec"], &desired.value()["spec"]))
    }

    /// Makes `desired` the named object, unless its owner has fields of its own for the whole change.
    fn replace(&mut self, desired: Value) -> Result<()> {
        let object = &self.family.object;
        if self.family.is_owned() && !self.on_object {
            let filled = self.cx.registry.with_defaults(&Object::from_value(&desired)?)?;
            let changes = diff::of_specs(object, &filled);
            let edits = |narrow| changes.iter().map(|change| as_edit(change, narrow)).collect::<Option<Vec<_>>>();
            // An image goes to every container of that name, unless that would change more than was asked.
            let edits = match edits(false) {
                Some(wide) if self.lead_to(&wide, &filled)? => Some(wide),
                _ => edits(true),
            };
            if let Some(edits) = edits.filter(|edits| !edits.is_empty()) {
                return edits.iter().try_for_each(|edit| self.edit(edit));
            }
            self.on_object = !changes.is_empty();
        }
        *self.draft.edit(object) = desired;
        Ok(())
    }
}

/// Only a client-side apply leaves the last-applied annotation.
fn new_object(manifest: &Object, is_server_side: bool, cx: Context) -> Result<Object> {
    let schema = (cx.registry.require(manifest)?.layout().schema)(manifest);
    let mut new = manifest::apply(None, manifest.value(), &schema)?.desired;
    is_server_side.then(|| manifest::forget_last_applied(&mut new));
    Object::from_value(&new)
}

/// Leaves out the fields that the server would fill in again anyway.
fn not_defaults(layout: Layout, merged: &Value, manifest: &Value, kept: Vec<FieldPath>) -> Vec<FieldPath> {
    if kept.is_empty() {
        return kept;
    }
    let mut alone = manifest.clone();
    (layout.fill_defaults)(&mut alone);
    let differing = diff::changes("spec", &alone["spec"], &merged["spec"]);
    kept.into_iter().filter(|path| differing.iter().any(|change| change.path.starts_with(path))).collect()
}

/// The edit that makes the same change through an owner. A `narrow` one names the container's component too.
fn as_edit(change: &FieldChange, narrow: bool) -> Option<Edit> {
    if change.path.matches("spec.replicas") {
        return value::count(&change.to).filter(|count| *count <= crate::model::MAX_REPLICAS).map(Edit::Replicas);
    }
    let list = ["containers", "initContainers"].into_iter().find_map(|list| change.path.key_in(list));
    let container = list.filter(|_| change.path.ends_with("[*].image"))?;
    let component = change.path.key_in("components").filter(|_| narrow);
    let container = component.map_or(container.to_owned(), |component| format!("{component}/{container}"));
    Some(Edit::image(&container, change.to.as_str()?))
}

/// Drops a patch that only takes away what the server puts back.
fn effective(writes: Vec<Write>, cx: Context) -> Result<Vec<Write>> {
    let mut kept = Vec::new();
    for write in writes {
        match &write {
            Write::Patch { live, desired } if changes_nothing(live, desired, cx)? => {}
            _ => kept.push(write),
        }
    }
    Ok(kept)
}

fn changes_nothing(live: &Object, desired: &Object, cx: Context) -> Result<bool> {
    let (live, desired) = (cx.registry.with_defaults(live)?, cx.registry.with_defaults(desired)?);
    if !live.is_manifest() {
        return Ok(live.value() == desired.value());
    }
    // A plain manifest in a snapshot stands for one that was applied already.
    let mut sides = [live.to_value(), desired.to_value()];
    sides.iter_mut().for_each(manifest::forget_last_applied);
    Ok(sides[0] == sides[1])
}

fn check_current_replicas(intent: &Intent, scope: &Scope, cx: Context) -> Result<()> {
    let Some(expected) = intent.current_replicas else { return Ok(()) };
    match scope.views(cx)?.iter().find(|view| view.desired != expected) {
        Some(view) => Err(Problem::refused(format!("{} has {} replicas, not {expected}", view.set, view.desired))
            .with_hint("correct --current-replicas, or leave it out")),
        None => Ok(()),
    }
}
