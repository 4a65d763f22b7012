//! Taking named instances away.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{Dialect, Spec};
use crate::model::value::{items, set};
use crate::model::{Object, POD, Problem, Result, hint, name_some};
use crate::sim::Context;
use crate::sim::ordinal::ordinal_in;

/// How a set gets rid of named instances.
pub struct Removal {
    pub replicas: usize,
    /// The field to extend, and the ordinals that a lower count alone would not remove.
    reserved: Option<(&'static str, Vec<usize>)>,
}

impl Removal {
    pub fn reserves(&self) -> bool {
        self.reserved.is_some()
    }

    pub fn reserve(&self, object: &mut Value) {
        if let Some((field, ordinals)) = &self.reserved {
            let all =
                items(&object["spec"][field]).iter().cloned().chain(ordinals.iter().map(|ordinal| json!(ordinal)));
            set(object, &["spec", field], all.collect::<Vec<_>>().into());
        }
    }
}

/// `current` is `live` with the edits so far.
pub fn removal(
    dialect: &dyn Dialect,
    live: &Object,
    current: &Value,
    instances: &[String],
    replicas: Option<usize>,
    cx: Context,
) -> Result<Removal> {
    let wanted = |object: &Value| Ok(dialect.rules(&Spec::read(dialect, object)?, Some(live), cx)?.ordinals);
    let (before, now) = (wanted(live.value())?, wanted(current)?);
    let mut going = BTreeSet::new();
    for name in instances {
        let exists =
            |ordinal: &usize| before.contains(*ordinal) || cx.snapshot.get(&POD, live.namespace(), name).is_some();
        let ordinal = ordinal_in(name, live.name()).filter(exists).ok_or_else(|| {
            Problem::error(format!("{live} has no instance named {name:?}")).with_hint(hint::on("get", live))
        })?;
        going.extend(now.contains(ordinal).then_some(ordinal));
    }
    let replicas = replicas.unwrap_or(now.as_slice().len() - going.len());
    let kept = now.as_slice().iter().filter(|ordinal| !going.contains(ordinal));
    let highest_kept = replicas.checked_sub(1).map(|last| kept.copied().nth(last).unwrap_or(usize::MAX));
    let inner: Vec<_> = going.iter().copied().filter(|&ordinal| Some(ordinal) < highest_kept).collect();
    if inner.is_empty() {
        return Ok(Removal { replicas, reserved: None });
    }
    let names = name_some(inner.iter().map(|ordinal| format!("{}-{ordinal}", live.name())));
    let Some(field) = dialect.reserve_field() else {
        let first = inner.first().map(|ordinal| format!("{}-{ordinal}", live.name())).unwrap_or_default();
        let hint = format!("to replace it instead, run: {}", hint::restart(live, &first));
        return Err(
            Problem::refused(format!("{live} can only remove its highest ordinals, not {names}")).with_hint(hint)
        );
    };
    let removal = Removal { replicas, reserved: Some((field, inner)) };
    let mut after = current.clone();
    removal.reserve(&mut after);
    if wanted(&after)? == now {
        let message = format!("{live} ignores spec.{field}, since one entry is malformed, so it would keep {names}");
        return Err(Problem::refused(message).with_hint("correct that entry first"));
    }
    Ok(removal)
}
