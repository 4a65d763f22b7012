//! Instance and RoleInstance.

mod forecast;
mod state;

use crate::model::value::entry;
use crate::model::{
    Draft, Edit, Explanation, FieldPath, Health, History, Object, Overrides, POD, Problem, Read, Result, Selector,
    SetView,
};
use crate::pod::template::no_such_container;
use crate::sim::{Change, Context, Layout, SetForecast, Tier, Workload};
use crate::systems::rbg::api::Api;
use crate::systems::rbg::release::Release;
use crate::systems::rbg::template::set_images;
use crate::systems::rbg::{explain, group, shape};

pub use state::{Instance, Templates};

pub struct Instances(pub &'static Api);

fn read(object: &Object, cx: Context) -> Result<Instance> {
    let label = Api::of(object).instance_label;
    let is_its = |pod: &&Object| pod.label(label) == Some(object.name()) || pod.is_controlled_by(object);
    let pods: Vec<_> = cx.snapshot.list(&POD, object.namespace()).filter(is_its).collect();
    let find = |name: &str| cx.snapshot.get(&POD, object.namespace(), name);
    let mut instance = Instance::read(object, &pods, find, &mut Templates::default())?;
    if object.is_manifest() {
        instance.health = Health::Ready;
    }
    Ok(instance)
}

impl Workload for Instances {
    fn layout(&self) -> Layout {
        let shape = |instance: &Object| shape::instance(Api::of(instance));
        Layout { adopts: true, ..Layout::new(&self.0.instance, Tier::Instance, shape, shape::fill_instance) }
    }

    fn reads(&self, object: &Object, _cx: Context) -> Vec<Read> {
        vec![Read::labelled(POD, object.namespace(), Selector::of([(self.0.instance_label, object.name())]))]
    }

    fn observe(&self, object: &Object, cx: Context) -> Result<Vec<SetView>> {
        let instance = read(object, cx)?;
        Ok(vec![SetView {
            set: object.reference(),
            owners: cx.snapshot.owner_chain(object).owners.iter().map(Object::reference).collect(),
            controller: Release::presumed(self.0, cx.overrides).name.to_owned(),
            desired: 1,
            budget: 1,
            lag: group::unobserved(object),
            instances: vec![instance.view(true)],
            unowned: instance.strangers,
            ..SetView::default()
        }])
    }

    fn forecast(&self, change: Change, cx: Context) -> Result<Vec<SetForecast>> {
        Ok(vec![forecast::forecast(change, cx)?])
    }

    fn explain(&self, overrides: &Overrides) -> Result<Explanation> {
        Ok(explain::pods(&self.0.instance, Release::presumed(self.0, overrides)))
    }

    fn edit(&self, object: &Object, _part: Option<&str>, edit: &Edit, draft: &mut Draft, _cx: Context) -> Result<()> {
        match edit {
            Edit::Image { container, image } => {
                let mut seen = Vec::new();
                match set_images(entry(draft.edit(object), &["spec", "components"]), container, image, &mut seen) {
                    0 => Err(no_such_container(object, container, &seen)),
                    _ => Ok(()),
                }
            }
            Edit::Replicas(_) | Edit::Remove { .. } => Err(ask_the_set(object, "count")),
            Edit::Canary(_) | Edit::Promote(_) | Edit::Pause | Edit::Resume => Err(ask_the_set(object, "way to hold")),
            Edit::Undo(_) => Err(ask_the_set(object, "templates to go back to")),
            Edit::KeepForUndo => Ok(()),
        }
    }

    /// A set overwrites an instance only when it next updates it.
    fn reverted_fields(&self, _: &Object, _: &Object, _: Context) -> Vec<FieldPath> {
        Vec::new()
    }

    fn history(&self, object: &Object, _part: Option<&str>, _cx: Context) -> Result<Vec<History>> {
        Err(ask_the_set(object, "templates to go back to"))
    }
}

fn ask_the_set(instance: &Object, lacks: &str) -> Problem {
    let hint =
        instance.controller().map_or("change its spec with apply".to_owned(), |set| format!("name {set} instead"));
    Problem::refused(format!("{instance} is a single instance, and has no {lacks}")).with_hint(hint)
}
