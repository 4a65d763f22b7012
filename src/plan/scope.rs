//! Which sets a command is about.

use crate::model::{Object, ObjectRef, OwnerRef, Problem, Query, Result, SetView, hint, name_some};
use crate::sim::{Context, Tier};

/// A target, narrowed to some of its sets.
#[derive(Debug, Clone, Default)]
pub struct Scope {
    pub target: ObjectRef,
    /// A role or component.
    pub part: Option<String>,
    /// Nothing for all.
    pub sets: Option<Vec<String>>,
    /// The names of the operations whose failure is this command's. Nothing for whichever speaks for the target.
    pub operations: Option<Vec<String>>,
}

/// An object and the owners that decide its spec.
#[derive(Debug, Clone)]
pub struct Family {
    pub object: Object,
    /// The highest modelled owner, or the object itself. An Instance always stands alone, since a
    /// change to its owner would reach its siblings too.
    pub root: Object,
    /// An owner above the root that is not modelled or could not be read.
    pub foreign_owner: Option<OwnerRef>,
}

impl Family {
    pub fn of(object: &Object, cx: Context) -> Result<Self> {
        let owners = cx.snapshot.owner_chain(object).owners;
        let top = owners.iter().take_while(|owner| cx.registry.of(owner).is_some()).last().unwrap_or(object);
        let root = if cx.registry.require(object)?.layout().tier == Tier::Instance { object } else { top };
        cx.registry.check_size([root])?;
        Ok(Self { object: object.clone(), root: root.clone(), foreign_owner: top.controller().cloned() })
    }

    pub fn find(target: &ObjectRef, cx: Context) -> Result<Self> {
        let object =
            cx.snapshot.find(target).filter(|object| target.uid.as_ref().is_none_or(|uid| uid == object.uid()));
        let gone = || {
            Problem::error(format!("{target} was deleted while this command ran"))
                .with_hint(format!("see what is there with: {}", hint::kubectl("instance get", &target.namespace)))
        };
        Self::of(object.ok_or_else(gone)?, cx)
    }

    pub fn is_owned(&self) -> bool {
        !self.root.reference().same_name(&self.object.reference())
    }
}

impl Scope {
    pub fn new(target: ObjectRef, part: Option<String>) -> Self {
        Self { target, part, ..Self::default() }
    }

    pub fn queries(&self, cx: Context) -> Vec<Query> {
        cx.snapshot.find(&self.target).map(|object| super::queries(object, cx)).unwrap_or_default()
    }

    /// The same scope, in terms of the root: an owned target becomes the names of its sets.
    pub fn within(&self, family: &Family, cx: Context) -> Result<Self> {
        if !family.is_owned() || self.sets.is_some() {
            return Ok(self.clone());
        }
        let own = cx.registry.require(&family.object)?.observe(&family.object, cx)?;
        Ok(Self { sets: Some(own.into_iter().map(|view| view.set.name).collect()), ..self.clone() })
    }

    /// The sets in scope, as the root owner sees them.
    pub fn views(&self, cx: Context) -> Result<Vec<SetView>> {
        let family = Family::find(&self.target, cx)?;
        let all = cx.registry.require(&family.root)?.observe(&family.root, cx)?;
        self.within(&family, cx)?.pick(all, |view| (&view.set.name, view.role.as_deref()), &[])
    }

    /// The part to ask the root about: the given one, or the role that all sets of an owned target share.
    pub fn part_in_head(&self, family: &Family, cx: Context) -> Result<Option<String>> {
        if self.part.is_some() || !family.is_owned() {
            return Ok(self.part.clone());
        }
        let mut roles: Vec<_> = self.views(cx)?.into_iter().map(|view| view.role).collect();
        roles.dedup();
        if roles.is_empty() {
            let message = format!("{} no longer asks for {}", family.root, family.object);
            return Err(
                Problem::error(message).with_hint(format!("see its sets with: {}", hint::on("get", &family.root)))
            );
        }
        Ok(roles.pop().flatten().filter(|_| roles.is_empty()))
    }

    /// Keeps the items in scope, and those named in `also`. `key` gives an item's set name and role.
    pub fn pick<T>(
        &self,
        items: Vec<T>,
        key: impl Fn(&T) -> (&String, Option<&str>),
        also: &[String],
    ) -> Result<Vec<T>> {
        if let Some(part) = &self.part {
            let mut roles: Vec<_> = items.iter().filter_map(|item| key(item).1).collect();
            if !roles.contains(&part.as_str()) {
                roles.dedup();
                let hint = if roles.is_empty() {
                    "leave out --role and --component".to_owned()
                } else {
                    format!("it has: {}", name_some(roles))
                };
                return Err(
                    Problem::error(format!("{} has no role or component named {part:?}", self.target)).with_hint(hint)
                );
            }
        }
        let wanted = |item: &T| {
            let (name, role) = key(item);
            let in_part = self.part.as_deref().is_none_or(|part| role == Some(part));
            also.contains(name) || (in_part && self.sets.as_ref().is_none_or(|sets| sets.contains(name)))
        };
        Ok(items.into_iter().filter(wanted).collect())
    }
}
