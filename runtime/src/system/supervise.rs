//! Cleans up after a build that a signal has ended.
//!
//! The process splits in two. The worker builds, and may be ended at any point. The supervisor only
//! waits, so it is free to end the compilers that the worker leaves behind, and to remove their files.
//! If the supervisor alone is killed, the worker still finishes the output.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::{env, fs};

use nix::errno::Errno;
use nix::sys::prctl;
use nix::sys::signal::{self, SigHandler, SigSet, SigmaskHow, Signal};
use nix::sys::wait::{Id, WaitPidFlag, WaitStatus, wait, waitid, waitpid};
use nix::unistd::{self, ForkResult, Pid};
use tempfile::TempDir;

/// The signals by which a terminal or a build system asks a program to end.
const INTERRUPTIONS: [Signal; 4] =
    [Signal::SIGHUP, Signal::SIGINT, Signal::SIGQUIT, Signal::SIGTERM];

/// Returns twice: at once in the worker, with `None`, and in the supervisor with the worker's status.
/// If the process cannot be split, it is the worker. `clean_up` gets the id of a worker that was ended.
///
/// # Safety
///
/// The process must have only one thread.
pub(crate) unsafe fn split(clean_up: impl FnOnce(u32)) -> Option<ExitStatus> {
    // A process that was started to ignore this signal cannot wait for any child.
    // SAFETY: the default action is no handler, so no code of ours runs on the signal. The earlier
    // action, which nix reads back, is the default, ignoring or a valid handler, and is dropped unused.
    unsafe { signal::signal(Signal::SIGCHLD, SigHandler::SigDfl) }.ok()?;
    // The worker's orphans become this process's children, so that it can end them. But a shell that
    // has become this process by `exec` may have left it children, and those are not ours to end. The
    // worker has none, so its own split takes over.
    let only_look = WaitPidFlag::WEXITED | WaitPidFlag::WNOHANG | WaitPidFlag::WNOWAIT;
    prctl::set_child_subreaper(waitid(Id::All, only_look) == Err(Errno::ECHILD)).ok()?;
    let signals = SigSet::from_iter(INTERRUPTIONS) | Signal::SIGCHLD;
    // From here on, a signal waits until the folder is gone.
    let _blocked = Blocked(signals.thread_swap_mask(SigmaskHow::SIG_BLOCK).ok()?);
    let folder = tempfile::tempdir().ok()?;

    // SAFETY: the caller promises that there is no other thread, which might hold a lock.
    match unsafe { unistd::fork() }.ok()? {
        ForkResult::Parent { child } => Some(supervise(child, signals, folder, clean_up)),
        ForkResult::Child => {
            // SAFETY: a new process has one thread, so no other reads the environment.
            unsafe { env::set_var("TMPDIR", folder.keep()) };
            None
        }
    }
}

/// `folder` holds the temporary files of `worker` and of all its compilers.
fn supervise(
    worker: Pid,
    signals: SigSet,
    folder: TempDir,
    clean_up: impl FnOnce(u32),
) -> ExitStatus {
    let fatal = loop {
        match waitpid(worker, Some(WaitPidFlag::WNOHANG)) {
            Ok(WaitStatus::Exited(_, code)) => return ExitStatus::from_raw(code << 8),
            Ok(WaitStatus::Signaled(_, signal, _)) => break signal,
            Ok(_) => {}
            Err(_) => break Signal::SIGKILL,
        }
        // The worker ignores what this process was started to ignore, as under `nohup`.
        if let Ok(signal) = signals.wait()
            && signal != Signal::SIGCHLD
        {
            let _ = signal::kill(worker, signal);
        }
    };
    if prctl::get_child_subreaper() == Ok(true) {
        end_descendants();
    }
    clean_up(worker.as_raw().cast_unsigned());
    drop(folder);
    // A shell stops a script only for a command that the signal has ended.
    if signals.contains(fatal) {
        let _ = signal::raise(fatal);
    }
    ExitStatus::from_raw(fatal as i32)
}

/// Kills each child, and then the orphans that it leaves, until there are none.
fn end_descendants() {
    loop {
        let children = fs::read_to_string("/proc/thread-self/children").unwrap_or_default();
        for child in children.split_whitespace().filter_map(|child| child.parse().ok()) {
            let _ = signal::kill(Pid::from_raw(child), Signal::SIGKILL);
        }
        if wait() == Err(Errno::ECHILD) {
            return;
        }
    }
}

/// Puts back this earlier mask when it is dropped, which delivers the signals that have waited.
struct Blocked(SigSet);

impl Drop for Blocked {
    fn drop(&mut self) {
        let _ = self.0.thread_set_mask();
    }
}
