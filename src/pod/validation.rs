//! The commonest of the mistakes for which the API server refuses a pod.

use std::collections::HashSet;

use serde_json::Value;

use crate::model::value::{items, named, text};
use crate::model::{Quantity, ResourceList};

const PROBES: [&str; 3] = ["livenessProbe", "readinessProbe", "startupProbe"];

/// Why no pod can be made from a template. `is_provided` says whether its controller adds the volume of a name.
pub fn pod_error(template: &Value, is_provided: impl Fn(&str) -> bool) -> Option<String> {
    let spec = &template["spec"];
    let init = items(&spec["initContainers"]).iter().map(|it| (it, it["restartPolicy"] != "Always"));
    let containers = items(&spec["containers"]).iter().map(|it| (it, false)).chain(init);
    let has_volume = |name: &str| named(&spec["volumes"], name).is_some() || is_provided(name);
    let of_container = |(container, runs_once)| {
        let why = container_error(container, runs_once, &has_volume)?;
        Some(format!("container {} {why}", text(&container["name"])))
    };
    let labels = template["metadata"]["labels"].as_object().into_iter().flatten();
    let mut volumes = items(&spec["volumes"]).iter();
    let sources = |volume: &&Value| volume.as_object().map_or(0, |it| it.values().filter(|it| it.is_object()).count());
    let has_value = |it: &&Value| it["operator"] == "Exists" && !text(&it["value"]).is_empty();
    None.or_else(|| name_error("container", containers.clone().map(|(container, _)| container)))
        .or_else(|| name_error("volume", volumes.clone()))
        .or_else(|| Some(format!("volume {} has more than one source", text(&volumes.find(|it| sources(it) > 1)?["name"]))))
        .or_else(|| containers.clone().find_map(of_container))
        .or_else(|| {
            let (key, _) = labels.into_iter().find(|(_, value)| !is_label_value(text(value)))?;
            Some(format!("the label {key} must be at most 63 letters, digits, '-', '_' or '.', with none of these signs at an end"))
        })
        .or_else(|| {
            let toleration = items(&spec["tolerations"]).iter().find(has_value)?;
            Some(format!("the toleration of {} has a value beside the operator Exists", text(&toleration["key"])))
        })
}

fn name_error<'a>(what: &str, all: impl Iterator<Item = &'a Value>) -> Option<String> {
    let mut seen = HashSet::new();
    all.map(|each| text(&each["name"])).find_map(|name| match () {
        () if !is_dns_label(name, 63) => Some(format!("the {what} name {name:?} is not a lower-case DNS label")),
        () => (!seen.insert(name)).then(|| format!("two {what}s are named {name}")),
    })
}

/// Completes "container NAME ...".
fn container_error(container: &Value, runs_once: bool, has_volume: &dyn Fn(&str) -> bool) -> Option<String> {
    let mounts = || items(&container["volumeMounts"]).iter();
    let mut paths = HashSet::new();
    let has_both = |it: &&Value| !text(&it["value"]).is_empty() && it["valueFrom"].is_object();
    None.or_else(|| PROBES.iter().find_map(|name| probe_error(name, &container[name], runs_once)))
        .or_else(|| {
            let mut names = mounts().chain(items(&container["volumeDevices"])).map(|mount| text(&mount["name"]));
            Some(format!("mounts {}, and the pod has no such volume", names.find(|name| !has_volume(name))?))
        })
        .or_else(|| {
            let path = mounts().map(|mount| text(&mount["mountPath"])).find(|path| !paths.insert(*path))?;
            Some(format!("has two mounts at {path}"))
        })
        .or_else(|| {
            let variable = items(&container["env"]).iter().find(has_both)?;
            Some(format!("gives {} both a value and a valueFrom", text(&variable["name"])))
        })
        .or_else(|| items(&container["ports"]).iter().find_map(port_error))
        .or_else(|| resource_error(&container["resources"]))
}

fn probe_error(name: &str, probe: &Value, runs_once: bool) -> Option<String> {
    let handlers = ["exec", "httpGet", "tcpSocket", "grpc"].into_iter().filter(|handler| probe[handler].is_object());
    Some(match handlers.collect::<Vec<_>>()[..] {
        _ if !probe.is_object() => return None,
        _ if runs_once => format!("has a {name}, which an init container may have only with restartPolicy Always"),
        [] => format!("has a {name} without a handler"),
        [first, second, ..] => format!("has a {name} with more than one handler: {first} and {second}"),
        _ if name != "readinessProbe" && probe["successThreshold"].as_i64() > Some(1) => {
            format!("has a {name} whose successThreshold is not 1")
        }
        _ => return None,
    })
}

fn port_error(port: &Value) -> Option<String> {
    let (name, number) = (text(&port["name"]), port["containerPort"].as_i64().unwrap_or(0));
    let is_named_well =
        is_dns_label(name, 15) && !name.contains("--") && name.contains(|it: char| it.is_ascii_lowercase());
    if !(1..=65_535).contains(&number) {
        return Some(format!("has the containerPort {number}, which is not from 1 to 65535"));
    }
    (!name.is_empty() && !is_named_well)
        .then(|| format!("has the port name {name:?}, which is not up to 15 lower-case letters, digits and '-'"))
}

fn resource_error(resources: &Value) -> Option<String> {
    let [requests, limits] = ["requests", "limits"].map(|bound| ResourceList::read(&resources[bound]));
    let is_extended = |name: &str| name.contains('/') && !name.contains("kubernetes.io/");
    let of_request = |(name, asked): (&str, Quantity)| {
        let (limit, said) = (limits.get(name), format!("requests {} {name}", asked.of(name)));
        match limits.has(name) {
            true if asked > limit => Some(format!("{said}, above its limit of {}", limit.of(name))),
            has_limit if (is_extended(name) || name.starts_with("hugepages-")) && (!has_limit || asked != limit) => {
                Some(format!("{said}, which needs an equal limit"))
            }
            _ => None,
        }
    };
    requests.iter().find_map(of_request).or_else(|| {
        let (name, limit) = limits.iter().find(|(name, limit)| is_extended(name) && limit.millis() % 1000 != 0)?;
        Some(format!("asks for {} {name}, which is not a whole number", limit.of(name)))
    })
}

fn is_dns_label(name: &str, longest: usize) -> bool {
    let is_plain = |it: char| it.is_ascii_lowercase() || it.is_ascii_digit();
    name.len() <= longest
        && name.starts_with(is_plain)
        && name.ends_with(is_plain)
        && name.chars().all(|it| is_plain(it) || it == '-')
}

fn is_label_value(value: &str) -> bool {
    value.is_empty() || is_dns_label(&value.to_ascii_lowercase().replace(['_', '.'], "-"), 63)
}
