//! The one path of every writing command: plan, gates, question, guarded writes, follow.

use super::ending::describe;
use super::procedure::{LOOK_AGAIN, keeps_changing};
use super::{Console, DryRun, Followed, Proposal, Session, WriteOptions, check_rights, follow, step_through};
use crate::cluster::{Guard, Written};
use crate::model::{
    ChangeSet, Notice, Object, Plan, Problem, Read, Reason, Result, Status, Write, diff, hint, name_some,
};
use crate::plan::{Landed, Planned, Tracker, gates};
use crate::procedures::guard;

const MOST_ATTEMPTS: usize = 8;
/// After this many conflicts a write is guarded by the spec alone: during a rollout, status never rests.
pub(super) const STRICT_ATTEMPTS: usize = 3;

/// Returns how the rollouts ended, or nothing if they were not followed.
pub async fn change(
    session: &mut Session,
    proposal: &dyn Proposal,
    options: &WriteOptions,
    console: &mut dyn Console,
) -> Result<Vec<Status>> {
    let mut approved: Vec<Planned> = Vec::new();
    let (mut progress, mut conflicts) = (Progress::default(), 0);
    loop {
        session.load(|cx| proposal.reads(cx)).await?;
        let planned = proposal.plan(session.cx(), &progress.begun)?;
        let mut has_waited = false;
        if approved.is_empty() || !same_effect(&planned, &approved) {
            if !approved.is_empty() {
                console.note("the cluster changed meanwhile; this is the new plan");
            }
            console.show_plans(&planned.iter().map(|each| each.plan.clone()).collect::<Vec<_>>());
            has_waited = approve(session, &planned, &proposal.reads(session.cx()), options, console).await?;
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
        if try_out(session, proposal.trials(), options.dry_run, console).await? {
            break;
        }
        let guard = if conflicts >= STRICT_ATTEMPTS { Guard::Generation } else { Guard::Version };
        match write_all(session, &approved, guard, options.dry_run == DryRun::Server, &mut progress, console).await? {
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
    let rollouts = approved.iter().map(|planned| to_follow(session, planned, &progress.landed)).collect();
    session.ledger.rollouts = approved.iter().map(|planned| planned.scope.target.clone()).collect();
    let is_stepwise = approved.iter().any(|planned| planned.stepwise > 0);
    session.ledger.is_complete = !is_stepwise;
    if session.ledger.has_written() && (is_stepwise || options.wait) {
        session.reload().await?;
    }
    if is_stepwise {
        step_through(session, proposal, options.progress_deadline, console).await?;
    }
    let ended =
        if options.wait { follow(session, rollouts, options.progress_deadline, console).await? } else { Vec::new() };
    close(session, proposal, console).await?;
    Ok(ended)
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
            let reasons = views.iter().map(|view| guard::restart_in_flight(view, patience, session.cx()));
            let Some(why) = reasons.collect::<Result<Vec<_>>>()?.into_iter().flatten().next() else { break };
            if !std::mem::replace(&mut has_waited, true) {
                console.note(&why.message);
            }
            // A Role for writing alone has no right to watch.
            tokio::time::sleep(LOOK_AGAIN).await;
            session.reload().await?;
        }
    }
    Ok(has_waited)
}

/// Nothing is sent after the last of these writes, so a command that is cut short earlier is still on the record.
async fn close(session: &mut Session, proposal: &dyn Proposal, console: &mut dyn Console) -> Result<()> {
    'attempts: for _ in 0..MOST_ATTEMPTS {
        for write in proposal.close(session.cx())? {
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

/// Passes the gates, checks the rights for the writes and for watching `reads`, and asks. Returns whether it asked.
async fn approve(
    session: &Session,
    planned: &[Planned],
    reads: &[Read],
    options: &WriteOptions,
    console: &mut dyn Console,
) -> Result<bool> {
    for each in planned {
        gates::check_tripwires(&each.plan, &options.fail_on)?;
        gates::check_risks(each, &options.allow)?;
    }
    let writes: Vec<_> = planned.iter().flat_map(|each| each.plan.writes.iter().cloned()).collect();
    if writes.is_empty() || options.dry_run != DryRun::None {
        return Ok(false);
    }
    let watches = options.wait || planned.iter().any(|each| each.stepwise > 0);
    check_rights(session, &writes, if watches { reads } else { &[] }).await?;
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
    for write in trials {
        session.write(write, Guard::Generation, true, console).await?;
        if dry_run == DryRun::Server {
            console.note(&(describe(write) + " (server dry run)"));
        }
    }
    Ok(!trials.is_empty())
}

/// Returns the write that met a conflict, if one did.
async fn write_all(
    session: &mut Session,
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
        match (session.write(write, guard, dry_run, console).await?, write) {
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

/// Call this while the session still shows the cluster that was planned on.
fn to_follow(session: &Session, planned: &Planned, landed: &[Landed]) -> Followed {
    let before = planned.scope.views(session.cx()).unwrap_or_default();
    let is_ours = |landed: &&Landed| planned.plan.writes.iter().any(|write| landed.is_of(write));
    Followed {
        scope: planned.scope.clone(),
        // Members that change hands are in no view beforehand, and would pass for new.
        tracker: planned.plan.members.is_empty().then(|| Tracker::new(&planned.plan, before)),
        landed: landed.iter().filter(is_ours).cloned().collect(),
    }
}
