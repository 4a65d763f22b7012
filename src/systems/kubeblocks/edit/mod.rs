//! Spells each request in KubeBlocks' fields.

mod history;
mod image;
mod place;
mod scale;
mod undo;
mod window;

use serde_json::json;

use crate::model::value::{remove, set};
use crate::model::{Draft, Edit, Notice, Object, Problem, Reason, Result, hint, name_some};
use crate::sim::Context;
use crate::systems::kubeblocks::owner::Prospect;
use crate::systems::kubeblocks::release::Release;
use crate::systems::kubeblocks::set::Roster;

pub use history::history;
pub use place::{Place, places};
pub use undo::advise_rescue;
pub use window::{hold, name_pause};

pub fn edit_set(place: &Place, edit: &Edit, draft: &mut Draft, release: &Release, cx: Context) -> Result<()> {
    let object = place.object;
    match edit {
        Edit::Replicas(count) => scale::set_replicas(place, *count, draft),
        Edit::Remove { instances, replicas } => {
            scale::remove(place, &Roster::read(Some(object), object, release, cx)?, instances, *replicas, draft)
        }
        Edit::Canary(count) => window::canary(place, *count, release, draft),
        Edit::Promote(count) => window::promote(place, *count, release, draft),
        Edit::Pause => {
            set(draft.edit(object), &["spec", "paused"], json!(true));
            draft.warn(pause_warning(object));
            Ok(())
        }
        Edit::Resume => {
            if draft.current(object)["spec"]["paused"] == true {
                remove(draft.edit(object), &["spec", "paused"]);
            }
            window::resume(place, draft)
        }
        Edit::Image { .. } | Edit::Undo(_) | Edit::KeepForUndo => edit_instance(place, edit, draft),
    }
}

fn pause_warning(set: &Object) -> Notice {
    let scope = if set.value()["spec"]["enableInstanceAPI"] == true {
        "each Instance still finishes the spec that it holds, and replaces a lost pod"
    } else {
        "a lost pod is not replaced until the resume"
    };
    Notice::new(Reason::PauseLimits, format!("a pause also stops scaling, and the deletion of {set}; {scope}"))
}

pub fn edit_instance(place: &Place, edit: &Edit, draft: &mut Draft) -> Result<()> {
    let object = place.object;
    match edit {
        Edit::Image { container, image } => image::set_own(object, container, image, draft),
        Edit::Undo(revision) => undo::restore(place, *revision, draft),
        Edit::KeepForUndo => history::keep(place, draft),
        _ => {
            let hint = match object.controller() {
                Some(owner) => format!("name its set, {owner}, instead"),
                None => "only an InstanceSet or a Cluster has those".to_owned(),
            };
            Err(Problem::refused(format!("{object} is one pod: it has no count, pause or canary")).with_hint(hint))
        }
    }
}

pub fn edit_owner(
    owner: &Object,
    part: Option<&str>,
    prospects: &[Prospect],
    edit: &Edit,
    draft: &mut Draft,
    cx: Context,
) -> Result<()> {
    let places = places(owner, draft.current(owner), part, prospects)?;
    let Some(release) = prospects.first().map(|prospect| prospect.release) else { return Ok(()) };
    // Without a part, a request that concerns only some components goes to those.
    let concerned = |concerns: &dyn Fn(&Place) -> bool| {
        let some: Vec<_> = places.iter().filter(|place| concerns(place)).collect();
        if some.is_empty() { places.iter().collect() } else { some }
    };
    match edit {
        Edit::Replicas(count) => scale::set_replicas(only(places.iter().collect(), owner)?, *count, draft),
        Edit::Remove { instances, replicas } => {
            let rosters =
                prospects.iter().map(|prospect| Ok((prospect, prospect.roster(cx)?))).collect::<Result<Vec<_>>>()?;
            let roster_of = |place: &Place| {
                rosters.iter().find(|(it, _)| Some(&it.part.role) == place.part.as_ref()).map(|(_, roster)| roster)
            };
            let holds_one = |place: &Place| {
                place.sets.iter().any(|set| instances.iter().any(|name| name.starts_with(&format!("{}-", set.name()))))
            };
            let place = only(concerned(&holds_one), owner)?;
            roster_of(place).map_or(Ok(()), |roster| scale::remove(place, roster, instances, *replicas, draft))
        }
        Edit::Image { container, image } => image::set_below(owner, &places, container, image, draft),
        Edit::Canary(count) => {
            let changed = concerned(&|place| history::is_changing(place, draft) || window::is_held(place, draft));
            changed.into_iter().try_for_each(|place| {
                guard_direct_image(place, *count, prospects, draft, cx)?;
                window::canary(place, *count, release, draft)
            })
        }
        Edit::Promote(count) => concerned(&|place| window::is_held(place, draft))
            .into_iter()
            .try_for_each(|place| window::promote(place, *count, release, draft)),
        Edit::Pause => places.iter().try_for_each(|place| window::pause(place, draft)),
        Edit::Resume => places.iter().try_for_each(|place| window::resume(place, draft)),
        Edit::Undo(revision) => undo::restore(only(concerned(&history::has_record), owner)?, *revision, draft),
        Edit::KeepForUndo => places.iter().try_for_each(|place| history::keep(place, draft)),
    }
}

fn only<'p, 'a>(places: Vec<&'p Place<'a>>, owner: &Object) -> Result<&'p Place<'a>> {
    match places[..] {
        [place] => Ok(place),
        _ => {
            let names = name_some(places.iter().filter_map(|place| place.part.as_ref()));
            Err(Problem::usage(format!("{owner} has several components"))
                .with_hint(format!("pick one with --component: {names}")))
        }
    }
}

/// An image goes straight to the set, which starts its first wave before the window has come down to it.
fn guard_direct_image(place: &Place, count: usize, prospects: &[Prospect], draft: &Draft, cx: Context) -> Result<()> {
    let written = place.sets.iter().filter(|set| draft.current(set) != set.value());
    for prospect in written.filter_map(|set| prospects.iter().find(|prospect| prospect.part.name == set.name())) {
        let first_wave = prospect.roster(cx)?.widest_wave();
        if first_wave > count {
            let message = format!(
                "the image would reach {} before the limit does, and {first_wave} could update",
                prospect.desired
            );
            let hint =
                format!("pause, apply the image, promote and resume; first: {}", hint::on("pause", place.object));
            return Err(Problem::refused(message).with_hint(hint));
        }
    }
    Ok(())
}
