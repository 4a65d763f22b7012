//! From a `serviceVersion` to the images of a set.

use serde_json::{Value, json};

use super::catalog::Catalog;
use super::parts::unmodelled;
use crate::model::value::{items, named, set, text};
use crate::model::{Notice, Reason};
use crate::sim::End;
use crate::systems::kubeblocks::api::label;
use crate::systems::kubeblocks::blueprint::containers_mut;
use crate::systems::kubeblocks::pod::same_image;

/// Gives the set the images of the wanted version. The notice says that this version was not asked for by name.
pub fn upgrade(set_value: &mut Value, basis: &Value, wanted: &Value, catalog: &Catalog) -> Result<Option<Notice>, End> {
    let running = set_value["metadata"]["annotations"][label::SERVICE_VERSION].as_str();
    let running = running.unwrap_or(text(&basis["serviceVersion"])).to_owned();
    let asked = text(&wanted["serviceVersion"]);
    if asked.is_empty() && text(&basis["serviceVersion"]).is_empty() {
        return Ok(None);
    }
    let version = if asked.is_empty() { catalog.latest_version()? } else { asked };
    if version == running {
        return Ok(None);
    }
    let mut images = catalog.images(version)?;
    set(set_value, &["metadata", "annotations", label::SERVICE_VERSION], json!(version));
    set(set_value, &["spec", "template", "metadata", "labels", label::SERVICE_VERSION], json!(version));

    let earlier = catalog.images(&running).unwrap_or_default();
    for container in set_value.pointer_mut("/spec/template").into_iter().flat_map(containers_mut) {
        let name = text(&container["name"]);
        let image = images.remove(name).or_else(|| catalog.container(name)?["image"].as_str());
        // The operator may rewrite registries, so an image that is the same but for that stays.
        if let Some(image) = image.filter(|image| !same_image(image, text(&container["image"]))) {
            set(container, &["image"], json!(image));
        }
    }
    // What is left are the images of actions, which end up in KubeBlocks' own containers.
    let is_action = |name: &str| {
        let actions = catalog.definition.map(|definition| definition["lifecycleActions"].as_object());
        actions.is_none_or(|actions| {
            actions.is_some_and(|actions| actions.keys().any(|key| key.eq_ignore_ascii_case(name)))
        })
    };
    if let Some((name, _)) =
        images.iter().find(|(name, image)| !running.is_empty() && is_action(name) && earlier.get(*name) != Some(image))
    {
        return Err(End::Unknown(unmodelled(&format!("the image of the action {name}"))));
    }
    let message =
        format!("without a serviceVersion the Cluster takes the latest, which is {version} and not {running}");
    Ok(asked
        .is_empty()
        .then(|| Notice::new(Reason::LatestVersion, message).with_hint(format!("set serviceVersion: {running}"))))
}

/// The `images` of an instance template, which may have a version of its own.
pub fn of_template(set_value: &Value, basis: &Value, wanted: &Value, catalog: &Catalog) -> Result<Value, End> {
    let (name, version) = (text(&wanted["name"]), text(&wanted["serviceVersion"]));
    let earlier = named(&basis["instances"], name).unwrap_or(&Value::Null);
    let pattern = text(&wanted["compDef"]);
    if !pattern.is_empty() && earlier["compDef"] != pattern && !catalog.is_named_by(pattern) {
        return Err(End::Unknown(unmodelled(&format!("instances[{name}].compDef"))));
    }
    let running = named(&set_value["spec"]["instances"], name).filter(|_| text(&earlier["serviceVersion"]) == version);
    if running.is_some() || version.is_empty() {
        return Ok(running.map(|template| template["images"].clone()).unwrap_or_default());
    }
    let pod = &set_value["spec"]["template"]["spec"];
    let containers = || items(&pod["containers"]).iter().chain(items(&pod["initContainers"]));
    let mut images = catalog.images(version)?;
    images.retain(|name, image| containers().any(|it| it["name"] == *name && !same_image(text(&it["image"]), image)));
    // KubeBlocks leaves out an image that equals the definition's, although the set may run another.
    let is_left_out =
        |(name, image): (&&str, &&str)| catalog.container(name).is_none_or(|container| container["image"] == *image);
    if images.iter().any(is_left_out) {
        return Err(End::Unknown(unmodelled(&format!("instances[{name}].serviceVersion"))));
    }
    Ok(json!(images))
}
