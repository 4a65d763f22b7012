//! Standard input, output and error, and the exit code.

use std::fs::File;
use std::io::{self, BufRead, BufReader, IsTerminal, Write};
use std::process::ExitCode;

use anyhow::Context;
use futures::FutureExt;
use futures::future::LocalBoxFuture;

use serde_json::json;

use super::flags::Until;
use crate::model::{Notice, Problem, ProblemKind, Report, Result, State, Status, Timing, hint};
use crate::render::{self, Format, Reporter, Screen, Stage};
use crate::run::Console;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Done = 0,
    Error = 1,
    Usage = 2,
    Refused = 3,
    Stuck = 4,
    NotFinished = 5,
    Held = 6,
    PartlyWritten = 7,
    /// What shells report for Ctrl-C.
    Interrupted = 130,
}

impl Exit {
    /// The code for several targets: the first of these that occurs.
    fn of_rollouts(statuses: &[Status], held_is_done: bool) -> Self {
        let of_one = |status: &Status| match status.state {
            State::Stuck => Self::Stuck,
            State::Progressing | State::Unknown => Self::NotFinished,
            State::Held if !held_is_done => Self::Held,
            State::Held | State::Done => Self::Done,
        };
        let occurs = |code: &Self| statuses.iter().any(|status| of_one(status) == *code);
        [Self::Stuck, Self::NotFinished, Self::Held].into_iter().find(occurs).unwrap_or(Self::Done)
    }
}

impl From<&Problem> for Exit {
    fn from(problem: &Problem) -> Self {
        match problem.kind {
            ProblemKind::Error => Self::Error,
            ProblemKind::Usage => Self::Usage,
            ProblemKind::Refused => Self::Refused,
            ProblemKind::Stuck => Self::Stuck,
            ProblemKind::TimedOut => Self::NotFinished,
            ProblemKind::PartlyWritten => Self::PartlyWritten,
            ProblemKind::Interrupted => Self::Interrupted,
        }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}

const KEYBOARD: &str = if cfg!(windows) { "CONIN$" } else { "/dev/tty" };

/// Prints through `write`. A reader that has gone away, as `head` does, is no error.
pub fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> anyhow::Result<()> {
    let mut out = anstream::stdout().lock();
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        other => other.context("cannot write to standard output"),
    }
}

/// There is nowhere left to report a failure of standard error.
fn print_aside(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) {
    let _ = write(&mut anstream::stderr().lock());
}

pub fn report(problem: &Problem) {
    // The terminal's echo of Ctrl-C leaves the cursor in the middle of a line.
    if matches!(problem.kind, ProblemKind::Interrupted | ProblemKind::PartlyWritten) && io::stderr().is_terminal() {
        print_aside(|err| writeln!(err));
    }
    print_aside(|err| render::problem(err, problem));
}

pub struct Terminal {
    format: Format,
    stage: Stage,
    /// A document is printed once, so it is kept back while a conflict may still change it.
    kept_back: Option<Report>,
    reporter: Reporter,
    /// Whether standard output holds a document, which sends progress to standard error.
    progress_aside: bool,
    last_progress: Vec<Status>,
    pub has_read_stdin: bool,
    /// Whether the document is printed last, with how each rollout ended.
    pub awaits_results: bool,
    /// A failure to print waits for the end, so that it never cuts a run short between two writes.
    unprinted: Option<anyhow::Error>,
}

impl Terminal {
    pub fn for_plans(format: Format, stage: Stage) -> Self {
        let is_document = !matches!(format, Format::Table | Format::Wide);
        let screen = Screen::of_stdout();
        let reporter = match is_document {
            true => Reporter::new(Format::Table, Screen { is_terminal: false, ..screen }, true),
            false => Reporter::new(format, screen, true),
        };
        Self {
            format,
            stage,
            kept_back: None,
            reporter,
            progress_aside: is_document,
            last_progress: Vec::new(),
            has_read_stdin: false,
            awaits_results: false,
            unprinted: None,
        }
    }

    pub fn for_status(format: Format, watching: bool) -> Self {
        Self {
            reporter: Reporter::new(format, Screen::of_stdout(), watching),
            ..Self::for_plans(Format::Table, Stage::Preview)
        }
    }

    /// Prints what is still due, and gives the exit code of a run that ended so.
    pub fn conclude(mut self, ended: Result<Vec<Status>>, until: Until) -> anyhow::Result<Exit> {
        let statuses = self.take_results(&ended);
        self.awaits_results = false;
        self.settle_plans();
        self.show_ends(&statuses);
        self.exit(ended, &statuses, until)
    }

    /// The same, with `undo` run on each stuck rollout. A document is still printed once, with what the undos did.
    pub async fn conclude_with_undo(
        mut self,
        ended: Result<Vec<Status>>,
        until: Until,
        mut undo: impl AsyncFnMut(&Status, &mut Self) -> Result<Vec<Status>>,
    ) -> anyhow::Result<Exit> {
        if ended.as_ref().is_err_and(|problem| problem.kind != ProblemKind::TimedOut) {
            return self.conclude(ended, until);
        }
        let mut statuses = self.take_results(&ended);
        // Whoever followed that hint after the undo would restore the failed template.
        for reason in statuses.iter_mut().filter_map(|status| status.reason.as_mut()) {
            reason.hint.take_if(|hint| hint.contains("rollout undo"));
        }
        self.show_ends(&statuses);
        let (mut document, mut cut_short) = (self.kept_back.take(), None);
        for (position, failed) in statuses.iter().enumerate().filter(|(_, status)| status.state == State::Stuck) {
            print_aside(|err| writeln!(err));
            self.reporter.restart();
            let undone = undo(failed, &mut self).await;
            let ends = self.take_results(&undone);
            self.show_ends(&ends);
            if let Some((document, report)) = document.as_mut().zip(self.kept_back.take()) {
                let plan = document.plans.iter_mut().filter(|plan| !plan.deletes_target()).nth(position);
                plan.and_then(|plan| plan.result.as_mut())
                    .into_iter()
                    .for_each(|it| it["undo"] = json!(report.plans[0]));
                document.gates.extend(report.gates);
            }
            match undone {
                Ok(ends) if ends.iter().any(|end| end.state <= State::Held) => {
                    self.note(&format!("the change to {} failed, and was undone", failed.target));
                }
                Ok(_) => {}
                Err(problem) if matches!(problem.kind, ProblemKind::Interrupted | ProblemKind::PartlyWritten) => {
                    // The same command again would release the failed template first.
                    let hint = format!("finish the undo: {}", hint::plugin("rollout undo", &failed.target));
                    cut_short = Some(if problem.kind == ProblemKind::PartlyWritten {
                        problem.with_hint(hint)
                    } else {
                        problem
                    });
                    break;
                }
                Err(problem) => report(&Problem { message: format!("the undo failed: {problem}"), ..problem }),
            }
        }
        (self.kept_back, self.awaits_results) = (document, false);
        self.settle_plans();
        self.exit(cut_short.map_or(ended, Err), &statuses, until)
    }

    /// How each rollout ended or was last seen, which goes into the document too.
    fn take_results(&mut self, ended: &Result<Vec<Status>>) -> Vec<Status> {
        let last = std::mem::take(&mut self.last_progress);
        let statuses = ended.clone().unwrap_or(last);
        let followed = self.kept_back.iter_mut().flat_map(|it| &mut it.plans).filter(|plan| !plan.deletes_target());
        followed.zip(&statuses).for_each(|(plan, status)| plan.result = Some(render::result(status)));
        statuses
    }

    fn show_ends(&mut self, statuses: &[Status]) {
        if !statuses.is_empty() {
            self.print_progress(|reporter, out| reporter.finish(out, statuses));
        }
        for status in statuses.iter().filter(|status| status.state == State::Stuck) {
            let (why, hint) = status.reason.clone().map(|reason| (reason.message, reason.hint)).unwrap_or_default();
            report(&Problem { hint, ..Problem::error(format!("{} is stuck: {why}", status.target)) });
        }
    }

    fn exit(self, ended: Result<Vec<Status>>, statuses: &[Status], until: Until) -> anyhow::Result<Exit> {
        let exit = Exit::of_rollouts(statuses, until == Until::Held);
        self.unprinted.map_or(Ok(()), Err)?;
        match ended {
            // A stuck target outranks the time that ran out on another.
            Err(problem) if exit == Exit::Stuck && Exit::from(&problem) == Exit::NotFinished => report(&problem),
            other => drop(other?),
        }
        Ok(exit)
    }

    fn print_plans(&mut self, plans: &Report) {
        let printed = print(|out| render::report(out, plans, self.format, self.stage, Screen::of_stdout()));
        self.unprinted = self.unprinted.take().or(printed.err());
    }

    fn print_progress(&mut self, show: impl FnOnce(&mut Reporter, &mut dyn Write) -> io::Result<()>) {
        if self.progress_aside {
            print_aside(|err| show(&mut self.reporter, err));
        } else {
            let printed = print(|out| show(&mut self.reporter, out));
            self.unprinted = self.unprinted.take().or(printed.err());
        }
    }
}

impl Console for Terminal {
    fn show_plans(&mut self, plans: &Report) {
        if self.progress_aside {
            self.kept_back = Some(plans.clone());
        } else {
            self.print_plans(plans);
        }
    }

    fn settle_plans(&mut self) {
        if let Some(plans) = self.kept_back.take_if(|_| !self.awaits_results) {
            self.print_plans(&plans);
        }
    }

    fn confirm(&mut self, question: &str) -> LocalBoxFuture<'static, Option<bool>> {
        // Where standard input was the manifest, the person is still at the terminal.
        let has_person = io::stderr().is_terminal() && (io::stdin().is_terminal() || self.has_read_stdin);
        let Some(keyboard) = has_person.then(|| File::open(KEYBOARD).ok()).flatten() else {
            return async { None }.boxed_local();
        };
        if let Some(plans) = &self.kept_back {
            print_aside(|err| render::report(err, plans, Format::Table, self.stage, Screen::of_stdout()));
        }
        print_aside(|err| write!(err, "{} [y/N] ", question.escape_debug()));
        let answer = tokio::task::spawn_blocking(|| BufReader::new(keyboard).lines().next().and_then(io::Result::ok));
        async {
            let answer = answer.await.ok().flatten().unwrap_or_default();
            Some(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
        }
        .boxed_local()
    }

    fn note(&mut self, text: &str) {
        self.reporter.clear();
        print_aside(|err| render::note(err, text));
    }

    fn note_wait(&mut self, text: &str, timing: &Timing) {
        self.note(&render::timed(text, timing, !io::stderr().is_terminal()));
    }

    fn warn(&mut self, warning: &Notice) {
        self.reporter.clear();
        print_aside(|err| render::warning(err, warning));
    }

    fn show_progress(&mut self, statuses: &[Status]) {
        self.print_progress(|reporter, out| reporter.update(out, statuses));
        self.last_progress = statuses.to_vec();
    }
}
