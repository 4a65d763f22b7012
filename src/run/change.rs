//! The one path of every writing command: plan, gates, question, guarded writes, steps, follow.

use std::time::Duration;

use tokio::time::Instant;

use super::follow::follow;
use super::session::{LOOK_AGAIN, WRITTEN_TOGETHER, describe, kind_of_write};
use super::steps::{STRICT_ATTEMPTS, keeps_changing, step_through};
use super::{Console, Followed, Session};
use crate::cluster::{Guard, Permission, Written};
use crate::model::{
    ChangeSet, Notice, Object, POD, Plan, Problem, ProblemKind, Query, Reason, Report, Result, Status, Write, diff,
    hint, name_some,
};
use crate::plan::gates::{self, FailOn, Risk};
use crate::plan::min_ready::{self, MinReady};
use crate::plan::{Approved, Landed, Paces, Planned};
use crate::procedures::{Procedure, restart_in_flight, trial};

const MOST_ATTEMPTS: usize = 8;
/// Beyond this many writes, a permission is asked for the whole kind and not for each name.
const NAMES_CHECKED: usize = 8;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum DryRun {
    #[default]
    None,
    /// Send no write
    Client,
    /// Let the API server check each write without storing it
    Server,
}

#[derive(Debug, Clone, Default)]
pub struct WriteOptions {
    pub dry_run: DryRun,
    pub fail_on: Vec<FailOn>,
    pub min_ready: Vec<MinReady>,
    pub allow: Vec<Risk>,
    pub expect: Option<Approved>,
    /// Skips the question, and allows nothing else.
    pub yes: bool,
    pub wait: bool,
    pub progress_deadline: Duration,
    pub stable_for: Option<Duration>,
    pub undo_on_failure: bool,
}

/// Returns how the rollouts ended, or nothing if they were not followed.
pub async fn change(
    session: &mut Session,
    procedure: &dyn Procedure,
    options: &WriteOptions,
    console: &mut dyn Console,
) -> Result<Vec<Status>> {
    let mut approved: Vec<Planned> = Vec::new();
    let (mut progress, mut conflicts) = (Progress::default(), 0);
    loop {
        let tries = options.dry_run != DryRun::Client;
        let mut planned = super::plan_and_check(session, procedure, &progress.begun, tries).await?;
        if options.undo_on_failure {
            planned.iter_mut().try_for_each(|each| trial::record(each, session.cx()))?;
        }
        let mut has_waited = false;
        if approved.is_empty() || !same_effect(&planned, &approved) {
            if !approved.is_empty() {
                console.note("the cluster changed meanwhile; this is the new plan");
            }
            let mut report = judge(session, procedure, &planned, &options.fail_on, options.expect.as_ref())?;
            report.gates.extend(min_ready::gates(&report.plans, &options.min_ready)?);
            report.gates.extend(planned.iter().flat_map(|each| gates::unallowed(each, &options.allow)));
            console.show_plans(&report);
            gates::pass(&report.gates)?;
            has_waited = approve(session, &planned, &procedure.queries(session.cx()), options, console).await?;
        }
        approved = planned;
        if options.dry_run == DryRun::Client {
            return Ok(Vec::new());
        }
        if options.dry_run == DryRun::None {
            has_waited |= give_way(session, &approved, options, console).await?;
        }
        if has_waited {
            session.reload().await?;
            continue;
        }
        if try_out(session, procedure.trials(), options.dry_run, console).await? {
            break;
        }
        let guard = if conflicts >= STRICT_ATTEMPTS { Guard::Generation } else { Guard::Version };
        match write_all(session, procedure, &approved, guard, options.dry_run == DryRun::Server, &mut progress, console)
            .await?
        {
            None => break,
            Some(write) if conflicts + 1 == MOST_ATTEMPTS => return Err(keeps_changing(&write)),
            Some(_) => session.reload().await?,
        }
        conflicts += 1;
    }
    console.settle_plans();
    if options.dry_run == DryRun::Server {
        return Ok(Vec::new());
    }
    let to_follow = |planned: &Planned| {
        Followed::of_plan(planned, &progress.landed, options.progress_deadline, session.cx())
            .stable_for(options.stable_for)
    };
    let (removed, approved): (Vec<_>, Vec<_>) = approved.into_iter().partition(|each| each.plan.deletes_target());
    let leaving = removed.iter().flat_map(|each| {
        let names = each.plan.steps().flat_map(|step| &step.pods).filter_map(|pod| pod.name.as_ref());
        names.filter_map(|name| session.cx().snapshot.get(&POD, &each.plan.target.namespace, name).cloned())
    });
    let (leaving, mut rollouts): (Vec<_>, Vec<_>) = (leaving.collect(), approved.iter().map(to_follow).collect());
    session.ledger.rollouts = approved.iter().map(|planned| planned.scope.target.clone()).collect();
    let is_stepwise = approved.iter().any(|planned| planned.stepwise > 0);
    session.ledger.is_complete = !is_stepwise;
    if session.ledger.has_written() && (is_stepwise || options.wait) {
        session.reload().await?;
    }
    if is_stepwise {
        step_through(session, procedure, &mut rollouts, options.progress_deadline, console).await?;
    }
    if options.wait {
        see_off(session, &leaving, options.progress_deadline, console).await?;
    }
    let ended = if options.wait { follow(session, rollouts, console).await? } else { Vec::new() };
    for status in &ended {
        // A trial that stays on record does no harm, so this is no reason to fail.
        for write in trial::close(status, session.cx()).unwrap_or_default() {
            drop(session.write(&write, Guard::Generation, false, console).await);
        }
    }
    close(session, procedure, console).await?;
    Ok(ended)
}

/// The report on these plans, with the gates that hold for a preview too.
pub fn judge(
    session: &Session,
    procedure: &dyn Procedure,
    planned: &[Planned],
    fail_on: &[FailOn],
    expect: Option<&Approved>,
) -> Result<Report> {
    let estimated = |Planned { plan, scope, .. }: &Planned| {
        let mut plan = plan.clone();
        // Views cost as much as the plan did, and without pods they have nothing to tell.
        if !plan.waves.is_empty() && session.cx().snapshot.list(&POD, &plan.target.namespace).next().is_some() {
            Paces::of(&scope.views(session.cx()).unwrap_or_default()).estimate(&mut plan);
        }
        plan
    };
    let plans = planned.iter().map(estimated).collect();
    let mut report = Report { plans, ..procedure.report(session.cx())? };
    report.gates.extend(gates::failed(&report, fail_on));
    report.gates.extend(expect.map(|it| it.gates(&report, session.ledger.has_written())).unwrap_or_default());
    Ok(report)
}

/// Waits until the pods of the workloads that were deleted have gone.
async fn see_off(session: &mut Session, pods: &[Object], deadline: Duration, console: &mut dyn Console) -> Result<()> {
    let grace = |pod: &Object| pod.value()["spec"]["terminationGracePeriodSeconds"].as_u64().unwrap_or(0);
    let end = Instant::now() + deadline + Duration::from_secs(pods.iter().map(grace).max().unwrap_or(0).min(86_400));
    let mut said = String::new();
    loop {
        let is_left =
            |pod: &&Object| session.cx().snapshot.find(&pod.reference()).is_some_and(|it| it.uid() == pod.uid());
        let left = name_some(pods.iter().filter(is_left));
        if left.is_empty() {
            return Ok(());
        } else if Instant::now() > end {
            let problem = Problem::new(ProblemKind::Stuck, format!("these outlive their deleted workload: {left}"));
            return Err(problem.with_hint("look at their finalizers, and at those of their owners"));
        } else if std::mem::replace(&mut said, left) != said {
            console.note(&format!("waiting for {said} to terminate"));
        }
        session.pause().await?;
    }
}

/// What has been written so far.
#[derive(Default)]
struct Progress {
    landed: Vec<Landed>,
    /// The positions of the plans that have had a write.
    begun: Vec<usize>,
}

/// Waits while a restart has an instance down in a set that the plans disrupt. Returns whether it did.
async fn give_way(
    session: &mut Session,
    planned: &[Planned],
    options: &WriteOptions,
    console: &mut dyn Console,
) -> Result<bool> {
    let patience = i64::try_from(options.progress_deadline.as_secs()).unwrap_or(i64::MAX);
    let mut has_waited = false;
    for each in planned.iter().filter(|each| each.plan.writes.len() > each.stepwise && gates::disrupts(&each.plan)) {
        loop {
            let views = each.scope.views(session.cx()).unwrap_or_default();
            let reasons = views.iter().map(|view| restart_in_flight(view, patience, session.cx()));
            let Some(why) = reasons.collect::<Result<Vec<_>>>()?.into_iter().flatten().next() else { break };
            if !std::mem::replace(&mut has_waited, true) {
                console.note(&why.message);
            }
            // A Role for writing alone has no permission to watch.
            tokio::time::sleep(LOOK_AGAIN).await;
            session.reload().await?;
        }
    }
    Ok(has_waited)
}

/// Nothing is sent after the last of these writes, so a command that is cut short earlier is still on the record.
async fn close(session: &mut Session, procedure: &dyn Procedure, console: &mut dyn Console) -> Result<()> {
    'attempts: for _ in 0..MOST_ATTEMPTS {
        for write in procedure.close(session.cx())? {
            let written = session.write(&write, Guard::Generation, false, console).await?;
            if matches!(written, Written::Conflict) {
                session.reload().await?;
                continue 'attempts;
            }
        }
        break;
    }
    Ok(())
}

/// Checks the permissions for the writes and for watching `queries`, and asks. Returns whether it asked.
async fn approve(
    session: &Session,
    planned: &[Planned],
    queries: &[Query],
    options: &WriteOptions,
    console: &mut dyn Console,
) -> Result<bool> {
    let writes: Vec<_> = planned.iter().flat_map(|each| each.plan.writes.iter().cloned()).collect();
    if writes.is_empty() || options.dry_run != DryRun::None {
        return Ok(false);
    }
    let watches = options.wait || planned.iter().any(|each| each.stepwise > 0);
    check_permissions(session, &writes, if watches { queries } else { &[] }).await?;
    let context = session.cluster()?.context();
    let disrupts = planned.iter().any(|each| !each.plan.writes.is_empty() && gates::disrupts(&each.plan));
    let question = format!("This disrupts running instances in context {context}. Go on?");
    let answer = if disrupts && !options.yes { console.confirm(&question).await } else { None };
    if answer == Some(false) {
        return Err(Problem::refused("declined; nothing was written"));
    }
    console.note(&format!("writing to context {context}"));
    Ok(answer.is_some())
}

fn same_effect(new: &[Planned], old: &[Planned]) -> bool {
    let same = |new: &Plan, old: &Plan| {
        (new.outcome, &new.volumes, &new.warnings) == (old.outcome, &old.volumes, &old.warnings)
            && new.waves.iter().map(|wave| &wave.steps).eq(old.waves.iter().map(|wave| &wave.steps))
            && new.sets.iter().map(|set| &set.changes).eq(old.sets.iter().map(|set| &set.changes))
    };
    new.len() == old.len() && new.iter().zip(old).all(|(new, old)| same(&new.plan, &old.plan))
}

/// Returns whether that was all there was to send.
async fn try_out(session: &mut Session, trials: &[Write], dry_run: DryRun, console: &mut dyn Console) -> Result<bool> {
    for together in trials.chunks(WRITTEN_TOGETHER) {
        let guarded: Vec<_> = together.iter().map(|write| (write, Guard::Generation)).collect();
        for (write, answer) in together.iter().zip(session.write_together(&guarded, true, console).await) {
            answer?;
            if dry_run == DryRun::Server {
                console.note(&(describe(write) + " (server dry run)"));
            }
        }
    }
    Ok(!trials.is_empty())
}

/// Returns the write that met a conflict, if one did.
async fn write_all(
    session: &mut Session,
    procedure: &dyn Procedure,
    planned: &[Planned],
    guard: Guard,
    dry_run: bool,
    progress: &mut Progress,
    console: &mut dyn Console,
) -> Result<Option<Write>> {
    let due = |each: &Planned| each.plan.writes.len() - if dry_run { 0 } else { each.stepwise };
    let (numbered, mut sent) = (planned.iter().enumerate(), ChangeSet::default());
    for (position, write) in
        numbered.flat_map(|(at, each)| each.plan.writes.iter().take(due(each)).map(move |it| (at, it)))
    {
        // Targets below one owner share its write.
        if !dry_run && sent.get(write.object()).is_some() {
            progress.begun.push(position);
            continue;
        }
        sent.insert(write.clone());
        let written = session.write(write, guard, dry_run, console).await?;
        if let (Written::Stored(stored), Some(ownership)) = (&written, procedure.ownership(write)?.filter(|_| !dry_run))
        {
            session.cluster()?.give(kind_of_write(write)?, stored, &ownership).await?;
        }
        match (written, write) {
            (Written::Conflict, _) => return Ok(Some(write.clone())),
            (Written::Stored(stored), Write::Patch { live, desired }) => {
                dropped_fields(live, desired, &stored).iter().for_each(|warning| console.warn(warning));
                progress.landed.push(Landed::new(live, stored));
            }
            _ => {}
        }
        progress.begun.extend((!dry_run).then_some(position));
        console.note(&(describe(write) + if dry_run { " (server dry run)" } else { "" }));
    }
    Ok(None)
}

/// A field behind a disabled feature gate is dropped without an error.
fn dropped_fields(live: &Object, desired: &Object, stored: &Object) -> Option<Notice> {
    let changes = |new: &Object| diff::of_specs(live, new);
    let kept = changes(stored);
    let mut dropped = changes(desired);
    dropped.retain(|sent| !sent.to.is_null() && kept.iter().all(|change| change.path != sent.path));
    let message =
        format!("the server did not store {} of {stored}", name_some(dropped.iter().map(|change| &change.path)));
    (!dropped.is_empty()).then(|| {
        Notice::new(Reason::FieldDropped, message)
            .with_hint(format!("see what follows without it: {}", hint::on("plan", stored)))
    })
}

/// The reads have been done, which proves them; `watched` are those that the command will also watch.
async fn check_permissions(session: &Session, writes: &[Write], watched: &[Query]) -> Result<()> {
    let mut permissions: Vec<_> = watched.iter().filter(|query| !query.optional).map(Permission::to_watch).collect();
    for write in writes {
        let permission = Permission::to_write(kind_of_write(write)?, write);
        permissions.push(if writes.len() > NAMES_CHECKED {
            Permission { name: None, ..permission }
        } else {
            permission
        });
    }
    let missing = session.cluster()?.missing_permissions(&permissions).await?;
    if missing.is_empty() {
        return Ok(());
    }
    let names: Vec<_> = missing.iter().map(ToString::to_string).collect();
    Err(Problem::error(format!("nothing was written, because you may not {}", names.join(", or ")))
        .with_hint("ask for these rights; the manual's RBAC page has the smallest Role for each command"))
}
