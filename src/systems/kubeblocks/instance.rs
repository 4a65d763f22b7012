//! An Instance as a target, with or without a set.

use std::rc::Rc;

use super::api::{self, INSTANCE, SET};
use super::edit::{self, Place};
use super::judge::{Judge, Verdict};
use super::release::Release;
use super::replica::{self, Replica, Stall, claims_by_member};
use super::rules::{self, Effect};
use super::set::replace_pod;
use super::spec::{Blueprint, read_spec};
use super::{ending, history, shape};
use crate::model::value::text;
use crate::model::{
    Action, CLAIM, Cause, Draft, Edit, Explanation, Fate, FieldPath, History, Notice, Object, Overrides, POD, Read,
    Reason, Result, Selector, SetView, Step, Volume, diff, hint,
};
use crate::sim::{Change, Context, End, Layout, Loaded, Member, OneStep, SetForecast, Tier, Workload, World, view_of};

pub struct Instance;

/// An Instance beside the spec that it is to have.
struct Case<'a> {
    instance: &'a Object,
    release: Release,
    goal: Rc<Blueprint>,
    /// Nothing if the Instance is being created.
    member: Option<(Replica, Verdict)>,
    usurper: Option<&'a Object>,
}

impl<'a> Case<'a> {
    fn read(live: Option<&Object>, instance: &'a Object, cx: Context<'a>) -> Result<Self> {
        let release = Release::detect(instance, live.and_then(|live| cx.snapshot.owner(live)), cx)?;
        let goal = Rc::new(Blueprint::new(read_spec(instance)?));
        let judged = |live| {
            let member = read_member(live, &release, cx)?;
            let verdict = Judge::new(&release).verdict(&member.state, &goal);
            Ok((member, verdict))
        };
        let member = live.map(judged).transpose()?;
        let pod = cx.snapshot.get(&POD, instance.namespace(), instance.name());
        let usurper = pod.filter(|pod| !api::is_instance_member(pod, instance.name()) && !pod.is_terminating());
        Ok(Self { instance, release, goal, member, usurper })
    }

    fn creation(&self, forecast: &mut SetForecast) -> Step {
        let claims = self.goal.claims(set_name(self.instance), self.instance.name());
        forecast.volumes = claims.map(|claim| Volume::new(claim.name, Fate::Created)).collect();
        Step::new("", Some(self.instance.name()), Action::Create, Cause::list(["spec"]))
    }

    fn update(&self, member: &Replica, verdict: &Verdict, forecast: &mut SetForecast, cx: Context) -> Option<Step> {
        let name = self.instance.name();
        forecast.volumes = ending::claim_changes(member, &self.goal, set_name(self.instance), cx.snapshot);
        forecast.assumptions.extend((!verdict.certain).then(|| replica::guessed_revision(&[name])));
        let action = match member.reaction(verdict, &self.goal.spec) {
            Err(stall) if stall != Stall::NeverConverges => {
                forecast.remaining.push(name.to_owned());
                forecast.end = self.stalled(member, verdict, stall);
                None
            }
            reaction => reaction.ok().flatten(),
        };
        match verdict.relapse.as_ref().map(|relapse| (relapse.recreates, replica::never_converges(name, relapse))) {
            Some((true, notice)) if forecast.end == End::Finished => forecast.end = End::Blocked(notice),
            relapse => forecast.warnings.extend(relapse.map(|(_, notice)| notice)),
        }
        Some(Step { certain: verdict.certain, switchover: verdict.switchover, ..member.step(action?, &verdict.causes) })
    }

    fn stalled(&self, member: &Replica, verdict: &Verdict, stall: Stall) -> End {
        let name = self.instance.name();
        match stall {
            Stall::OnDelete => replica::on_delete(self.instance, name, &[name.to_owned()]),
            Stall::StrictInPlace => replica::strict(self.instance, name, verdict),
            Stall::Unready | Stall::NeverConverges => {
                let message = format!("{name} {}, so KubeBlocks does not update it", replica::ailment(Some(member)));
                End::Blocked(
                    Notice::new(Reason::UnreadyMember, message).with_hint(hint::on("rollout restart", self.instance)),
                )
            }
        }
    }
}

fn set_name(instance: &Object) -> &str {
    text(&instance.value()["spec"]["instanceSetName"])
}

fn read_member(live: &Object, release: &Release, cx: Context) -> Result<Replica> {
    let (name, held) = (live.name(), Rc::new(Blueprint::new(read_spec(live)?)));
    let assumed = Replica::assumed(name, set_name(live), &held, true);
    if live.is_manifest() {
        return Ok(assumed);
    }
    let own = cx.snapshot.list(&CLAIM, live.namespace()).filter(|claim| api::is_instance_member(claim, name));
    let found = claims_by_member(own.map(|claim| (name, claim)))?.remove(name);
    let claims = found.or((!cx.snapshot.covers(&CLAIM)).then_some(assumed.claims)).unwrap_or_default();
    Ok(Replica { claims, ..Replica::of_instance(live, &held, release, cx)? })
}

impl Workload for Instance {
    fn layout(&self) -> Layout {
        Layout { adopts: true, ..Layout::new(&INSTANCE, Tier::Instance, |_| shape::INSTANCE, shape::fill_instance) }
    }

    fn reads(&self, instance: &Object, cx: Context) -> Vec<Read> {
        let (namespace, name) = (instance.namespace(), instance.name());
        let claims = Read::labelled(CLAIM, namespace, Selector::of(api::instance_keys(name)));
        [Read::named(POD, namespace, name), claims].into_iter().chain(Release::reads(instance, cx.overrides)).collect()
    }

    fn view(&self, _: &Object, instance: &Object, cx: Context) -> Result<Vec<SetView>> {
        let Case { release, member, usurper, .. } = Case::read(Some(instance), instance, cx)?;

        let mut view = view_of(instance, release.name(), cx);
        if let Some((mut member, verdict)) = member {
            member.follow_own_spec(&mut Judge::new(&release))?;
            view.min_ready_seconds = member.held.as_ref().map_or(0, |held| held.spec.min_ready_seconds);
            view.resized_claims = member.mounted_claims().collect();
            view.instances.push(member.view(verdict.effect == Effect::Nothing)?);
            view.unowned = member.ownerless().filter(|it| it.is(&POD)).chain(usurper).map(Object::reference).collect();
        }
        Ok(vec![view])
    }

    fn load<'a>(&self, Change { live, desired, .. }: Change<'a>, world: &mut World<'a>) -> Loaded<'a> {
        let case = Case::read(live, desired, world.cx)?;
        let mut forecast =
            SetForecast::of(desired.name(), case.release.name(), case.member.iter().map(|(member, _)| member));
        let step = match &case.member {
            Some((member, verdict)) => case.update(member, verdict, &mut forecast, world.cx),
            None => Some(case.creation(&mut forecast)),
        };
        if let Some(live) = live {
            let changes =
                rules::between(&live.value()["spec"], &desired.value()["spec"], &case.goal.spec, &case.release);
            (forecast.changes, forecast.ignored) = (changes.fields, changes.ignored);
        }
        case.release.state_assumptions(&mut forecast, &Vec::from_iter(&step));
        world.declare(forecast);
        world.refuse(case.usurper.map(|usurper| replica::name_taken(desired, desired.name(), usurper)));
        let rescue = case.member.as_ref().and_then(|(member, verdict)| replace_pod(member, verdict));
        Ok(Box::new(OneStep { step: step.map(|step| Step { after: case.goal.resources, ..step }), rescue }))
    }

    fn explain(&self, overrides: &Overrides) -> Result<Explanation> {
        rules::explain(
            &INSTANCE,
            &["Deleting an Instance deletes its volumes, unless whenDeleted is Retain."],
            overrides,
        )
    }

    fn edit(&self, instance: &Object, _: Option<&str>, edit: &Edit, draft: &mut Draft, _: Context) -> Result<()> {
        edit::edit_instance(&Place::whole(instance), edit, draft)
    }

    /// A set overwrites an Instance's spec in its turn. With roles, that may be as late as its next update.
    fn reverted_fields(&self, live: &Object, desired: &Object, cx: Context) -> Vec<FieldPath> {
        if !live.controller().is_some_and(|owner| owner.is(&SET)) {
            return Vec::new();
        }
        let (spec, wanted) = (&desired.value()["spec"], cx.snapshot.owner(live).map(|set| &set.value()["spec"]));
        let strays = wanted.map(|wanted| diff::changes("spec", wanted, spec));
        let is_stray = |path: &FieldPath| {
            strays
                .as_ref()
                .is_none_or(|strays| strays.iter().any(|it| path.starts_with(&it.path) || it.path.starts_with(path)))
        };
        let changed = diff::changes("spec", &live.value()["spec"], spec).into_iter().map(|change| change.path);
        changed.filter(|path| !path.matches("spec.scaledDown") && is_stray(path)).collect()
    }

    fn history(&self, instance: &Object, _: Option<&str>, _: Context) -> Result<Vec<History>> {
        Ok(vec![history::history(&Place::whole(instance))?])
    }
}
