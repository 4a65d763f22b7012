//! The headless Service that a set makes. If its name is taken, every pass of the set fails.

use super::set::members;
use crate::model::{Object, Problem, Result, SERVICE, Snapshot};
use crate::systems::kubeblocks::api::label;

pub const NO_SERVICE: &str = "disableDefaultHeadlessService";

pub fn service_name(set: &str) -> String {
    format!("{set}-headless")
}

/// Whether a set of this name made the Service, and was released.
pub fn is_left_behind(service: &Object, set: &Object) -> bool {
    service.label(label::SET) == Some(set.name())
        && service.controller().is_none()
        && set.value()["spec"][NO_SERVICE] != true
}

pub fn foreign_service<'a>(namespace: &str, set: &str, snapshot: &'a Snapshot) -> Option<&'a Object> {
    snapshot.get(&SERVICE, namespace, &service_name(set)).filter(|service| service.label(label::SET) != Some(set))
}

pub fn check_services(set: &Object, snapshot: &Snapshot) -> Result<()> {
    if let Some(service) =
        foreign_service(set.namespace(), set.name(), snapshot).filter(|_| set.value()["spec"][NO_SERVICE] != true)
    {
        return Err(Problem::refused(format!(
            "{set} would fail on every pass, since it cannot create {service}, which exists"
        ))
        .with_hint(format!("set spec.{NO_SERVICE} to true")));
    }
    let Some(service) = members(&SERVICE, set, snapshot).find(|service| service.name() != service_name(set.name()))
    else {
        return Ok(());
    };
    Err(Problem::refused(format!("{set} would delete {service}, which has its labels"))
        .with_hint(format!("take the label {} off it", label::SET)))
}
