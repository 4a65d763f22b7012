//! Keeps a pause or canary what the user made it, through changes that do not name it.

use super::Family;
use crate::model::{Draft, Edit, InstanceView, Object, Request, Result, SetView};
use crate::sim::hold::{self, Count, Holding};
use crate::sim::{Context, Tier};

/// Fits each canary to the drafted count, and ends one that an undo takes back.
pub fn adjust(root: &Object, requests: &[Request], draft: &mut Draft, cx: Context) -> Result<()> {
    let controller = cx.registry.require(root)?;
    let sets = cx.registry.workloads().filter(|each| each.layout().tier == Tier::Set);
    let children = sets.flat_map(|each| cx.snapshot.children(root, each.layout().kind));
    let is_held = [root].into_iter().chain(children).any(hold::is_recorded_on);
    if !is_held || cx.snapshot.find(&root.reference()).is_none() {
        return Ok(());
    }
    let after = cx.registry.after(cx.snapshot, &draft.writes()?)?;
    let desired = Family::find(&root.reference(), Context { snapshot: &after, ..cx })?.object;
    let (before, after) =
        (controller.observe(root, cx)?, controller.observe(&desired, Context { snapshot: &after, ..cx })?);
    let asks = |test: fn(&Edit) -> bool| requests.iter().any(|it| matches!(it, Request::Edit(edit) if test(edit)));
    let sets_limit = asks(|edit| matches!(edit, Edit::Canary(_) | Edit::Promote(_)));
    for (old, new) in
        after.iter().filter_map(|new| Some((before.iter().find(|old| old.set.name == new.set.name)?, new)))
    {
        let what = if asks(|edit| matches!(edit, Edit::Undo(_))) && only_canaries_differ(old, new) {
            Holding::EndCanary
        } else {
            let updated = updated(new).map(|instance| instance.name.as_str()).collect();
            Holding::Fit(Count {
                before: if sets_limit { new.desired } else { old.desired },
                now: new.desired,
                updated,
            })
        };
        controller.hold(root, new.role.as_deref(), &what, draft, cx)?;
    }
    Ok(())
}

fn updated(view: &SetView) -> impl Iterator<Item = &InstanceView> {
    view.instances.iter().filter(|instance| instance.updated)
}

/// Otherwise the canary still guards instances against a template that they never ran.
fn only_canaries_differ(old: &SetView, new: &SetView) -> bool {
    old.updated() + new.updated() == new.instances.len() && new.updated() > 0
}
