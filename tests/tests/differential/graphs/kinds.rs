//! The kinds of step that the programs have to reach, if the comparison is to prove much.

use std::collections::BTreeSet;

use super::program::{GraphProgram, Inner, Loan, Outer, Recording, Way};
use super::run::Notes;
use crate::program::{Action, Buffer, Form, Part};

pub const KINDS: &[&str] = &[
    "safe launch",
    "unsafe launch",
    "raw launch",
    "cudarc's launch",
    "cudarc's copy",
    "copier's copy",
    "conversion",
    "fill",
    "temporary",
    "temporary of a fork",
    "early free",
    "join",
    "early drop of a fork",
    "stream drawn in",
    "lent view",
    "lent halves",
    "lent unified memory",
    "second context value",
    "tracked replay",
    "untracked replay",
    "replays with and without tracking",
    "replays on two streams",
    "replays of two graphs",
    "replay after an update",
    "refusal",
    "buffer dropped after a replay",
    "graph dropped after a replay",
    "stream dropped after a replay",
    "other work after a replay",
];

/// Those that a run of `program` has reached. A recorded step counts only if it was replayed.
pub fn reached(program: &GraphProgram, notes: &Notes) -> BTreeSet<&'static str> {
    let mut kinds = BTreeSet::new();
    let replays = &notes.replays;
    for (at, &(number, ref step)) in program.steps.iter().enumerate() {
        let mut of_graph = replays.iter().filter(|replay| match *step {
            Outer::Update { graph, .. } => replay.graph == graph && replay.number > number,
            _ => replay.graph == number,
        });
        match step {
            Outer::Record { recording, .. } if of_graph.next().is_some() => {
                kinds.extend(of_loans(program, recording));
                kinds.extend(recording.steps.iter().filter_map(|(_, step)| of_step(step)));
            }
            Outer::Update { .. } => kinds.extend(of_graph.next().map(|_| "replay after an update")),
            _ if at > 0 && replays.iter().any(|it| it.number == program.steps[at - 1].0) => {
                kinds.extend(after_replay(step));
            }
            _ => {}
        }
    }
    let pairs = || replays.iter().zip(replays.iter().skip(1));
    let within_graph = || pairs().filter(|(a, b)| a.graph == b.graph);
    let others = [
        ("second context value", program.setting.tracking.len() > 1 && !replays.is_empty()),
        ("tracked replay", replays.iter().any(|it| it.is_tracked)),
        ("untracked replay", replays.iter().any(|it| !it.is_tracked)),
        (
            "replays with and without tracking",
            within_graph().any(|(a, b)| a.is_tracked != b.is_tracked),
        ),
        ("replays on two streams", within_graph().any(|(a, b)| a.stream != b.stream)),
        ("replays of two graphs", pairs().any(|(a, b)| a.graph != b.graph)),
        ("stream drawn in", replays.iter().any(|it| notes.drawing_in.contains(&it.graph))),
        ("refusal", !notes.refused.is_empty()),
    ];
    kinds.extend(others.into_iter().filter(|it| it.1).map(|it| it.0));
    kinds
}

fn of_loans(program: &GraphProgram, recording: &Recording) -> impl Iterator<Item = &'static str> {
    recording.loans.iter().zip(&program.setting.buffers).filter_map(|pair| match pair {
        (Loan::None, _) => None,
        (_, Buffer::Unified { .. }) => Some("lent unified memory"),
        (Loan::Halves, _) => Some("lent halves"),
        (Loan::Read(part) | Loan::Write(part), _) => (*part != Part::Whole).then_some("lent view"),
    })
}

fn of_step(step: &Inner) -> Option<&'static str> {
    Some(match step {
        Inner::Launch { form: Form::SafeTuple | Form::SafeStructInBuilder, .. } => "safe launch",
        Inner::Launch { form: Form::Cudarc, .. } => "cudarc's launch",
        Inner::Launch { form: Form::Raw, .. } => "raw launch",
        Inner::Launch { .. } => "unsafe launch",
        Inner::Copy { way: Way::Cudarc, .. } => "cudarc's copy",
        Inner::Copy { way: Way::Copier, .. } => "copier's copy",
        Inner::Copy { way: Way::Converting, .. } => "conversion",
        Inner::Fill { .. } => "fill",
        Inner::Allocate { stream: 0, .. } => "temporary",
        Inner::Allocate { .. } => "temporary of a fork",
        Inner::Free(_) => "early free",
        Inner::Fork(_) | Inner::DrawIn { .. } => return None,
        Inner::Join { .. } => "join",
        Inner::DropStream(_) => "early drop of a fork",
    })
}

fn after_replay(step: &Outer) -> Option<&'static str> {
    match step {
        Outer::Plain(Action::Renew(_)) => Some("buffer dropped after a replay"),
        Outer::Plain(_) => Some("other work after a replay"),
        Outer::DropGraph(_) => Some("graph dropped after a replay"),
        Outer::ReplaceStream { .. } => Some("stream dropped after a replay"),
        _ => None,
    }
}
