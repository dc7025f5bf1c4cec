//! A process has one driver, so tests take turns with the simulator.
//!
//! A thread that a test has spawned may ask for a turn too, while the test waits for it. Nothing tells
//! who has spawned a thread. So one that sees no use made of the turn for a while shares that turn.

use std::marker::PhantomData;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::{self, ThreadId};
use std::time::Duration;

use crate::driver;

/// How long a turn may lie unused before a thread shares it. A thread with a name such as a test's is
/// almost surely another test, for which the first may be compiling its kernels. So is any thread, if the
/// turn began on one without such a name: some harnesses give each test's body a thread of its own.
const PATIENCE: Duration = Duration::from_secs(3);
const PATIENCE_OF_A_TEST: Duration = Duration::from_secs(120);

struct Turns {
    /// A thread is here once for each [`Turn`] that it has.
    holders: Vec<ThreadId>,
    /// Whether a spawned thread shares this turn, so that the next one need not wait.
    has_spawned: bool,
    began_in_test: bool,
}

static TURNS: Mutex<Turns> =
    Mutex::new(Turns { holders: Vec::new(), has_spawned: false, began_in_test: false });
static FREED: Condvar = Condvar::new();

/// Gives up a thread's turn when it ends, in case the program has leaked that.
struct Holder(ThreadId);

thread_local! {
    static HOLDER: Holder = Holder(thread::current().id());
}

/// One share in the current turn. It stays on its thread, as a lock's guard does.
pub struct Turn {
    thread: ThreadId,
    _stays: PhantomData<MutexGuard<'static, ()>>,
}

fn turns() -> MutexGuard<'static, Turns> {
    TURNS.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Turn {
    /// Waits for a turn, and calls `begin` if it is a new one.
    pub fn take(begin: impl FnOnce()) -> Self {
        let thread = HOLDER.with(|holder| holder.0);
        let is_test = thread::current().name().is_some_and(is_like_a_test);
        let must_wait = |turns: &mut Turns| {
            let shares = turns.holders.contains(&thread) || turns.has_spawned && !is_test;
            !turns.holders.is_empty() && !shares
        };
        let mut turns = turns();
        while must_wait(&mut turns) {
            let seems_spawned = turns.began_in_test && !is_test;
            let patience = if seems_spawned { PATIENCE } else { PATIENCE_OF_A_TEST };
            let before = (turns.holders.clone(), driver::calls_so_far());
            let waited = FREED.wait_timeout_while(turns, patience, must_wait);
            turns = waited.unwrap_or_else(PoisonError::into_inner).0;
            if before.1.is_some() && before == (turns.holders.clone(), driver::calls_so_far()) {
                turns.has_spawned |= !is_test;
                FREED.notify_all();
                break;
            }
        }
        if turns.holders.is_empty() {
            (turns.has_spawned, turns.began_in_test) = (false, is_test);
            begin();
        }
        turns.holders.push(thread);
        Self { thread, _stays: PhantomData }
    }

    /// Gives up this share. If it is the last, `end` is called before the next turn begins.
    pub fn leave<T>(&self, end: impl FnOnce() -> T) -> Option<T> {
        let mut turns = turns();
        let own = turns.holders.iter().position(|&holder| holder == self.thread)?;
        turns.holders.remove(own);
        FREED.notify_all();
        turns.holders.is_empty().then(end)
    }
}

impl Drop for Holder {
    fn drop(&mut self) {
        turns().holders.retain(|&holder| holder != self.0);
        FREED.notify_all();
    }
}

/// The test harness names each thread after its test's path.
fn is_like_a_test(name: &str) -> bool {
    name.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | ':' | '#'))
}
