//! Sets a container's image.

use serde_json::json;

use super::Place;
use crate::model::value::{entry, items, set, text};
use crate::model::{Draft, Notice, Object, Problem, Reason, Result, name_some};
use crate::pod::template::{no_such_container, set_image};
use crate::systems::kubeblocks::api::TOOL_CONTAINERS;
use crate::systems::kubeblocks::blueprint::containers_mut;

/// In the template of a set or an Instance.
pub fn set_own(object: &Object, container: &str, image: &str, draft: &mut Draft) -> Result<()> {
    let mut seen = Vec::new();
    if set_image(entry(draft.edit(object), &["spec", "template"]), container, image, &mut seen) == 0 {
        return Err(no_such_container(object, container, &seen));
    }
    warn_of_overrides(object, container, draft);
    Ok(())
}

/// An owner has no field for an image, but leaves one that is written on its set.
pub fn set_below(owner: &Object, places: &[Place], container: &str, image: &str, draft: &mut Draft) -> Result<()> {
    let sets: Vec<_> = places.iter().flat_map(|place| &place.sets).collect();
    if sets.is_empty() || TOOL_CONTAINERS.contains(&container) {
        let message = format!("{owner} has no field for the image of {container:?}, and no set on which it would last");
        return Err(Problem::refused(message).with_hint("change its serviceVersion with -f or --patch"));
    }
    // A window that comes with the image must be written before it.
    draft.edit(owner);
    let (mut seen, mut matched) = (Vec::new(), false);
    for object in sets {
        for each in containers_mut(entry(draft.edit(object), &["spec", "template"])) {
            let name = text(&each["name"]).to_owned();
            if name == container || (container == "*" && !TOOL_CONTAINERS.contains(&name.as_str())) {
                set(each, &["image"], json!(image));
                matched = true;
            }
            seen.push(name);
        }
        warn_of_overrides(object, container, draft);
    }
    if !matched {
        seen.sort();
        seen.dedup();
        return Err(no_such_container(owner, container, &seen));
    }
    let message = format!(
        "{owner} has no image field, so the image goes on its set, until serviceVersion or componentDef changes"
    );
    draft.warn(Notice::new(Reason::ImageOnSet, message));
    Ok(())
}

fn warn_of_overrides(object: &Object, container: &str, draft: &mut Draft) {
    let templates = items(&draft.current(object)["spec"]["instances"]).iter().filter(|template| {
        template["images"]
            .as_object()
            .is_some_and(|images| images.keys().any(|name| container == "*" || name == container))
    });
    let names = name_some(templates.map(|template| text(&template["name"])));
    if !names.is_empty() {
        draft.warn(Notice::new(
            Reason::ImageOverridden,
            format!("these instance templates of {object} keep their own image: {names}"),
        ));
    }
}
