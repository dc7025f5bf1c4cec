//! Copies that do not block. Each runs on a thread that owns both of its ends.

use std::thread::JoinHandle;

use cudarc::driver::{DevicePtr, DevicePtrMut, HostSlice};
use device_repr_core::DeviceLayout;

use super::{Conversion, Copier};
use crate::cuda::driver::stream::{SideStream, begin_host_copy, wait};
use crate::error::Result;

/// A copy under way, which owns its source and its target.
///
/// Dropping it waits for the copy and drops both. Forgetting it lets the copy finish by itself.
#[derive(Debug)]
#[must_use = "`wait` gives back the buffers, and any error"]
pub struct Pending<Source, Target>(Option<JoinHandle<(Source, Target, Result<()>)>>);

impl<Source, Target> Pending<Source, Target> {
    /// Whether [`wait`](Self::wait) would return at once.
    pub fn is_done(&self) -> bool {
        self.0.as_ref().is_none_or(JoinHandle::is_finished)
    }

    /// Waits for the copy, and gives back both ends whether or not it succeeded.
    ///
    /// # Panics
    ///
    /// If a conversion of the caller's own has panicked.
    pub fn wait(mut self) -> (Source, Target, Result<()>) {
        let thread = self.0.take().expect("only `wait` and `drop` take the thread");
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

impl<Source, Target> Drop for Pending<Source, Target> {
    fn drop(&mut self) {
        drop(self.0.take().map(JoinHandle::join));
    }
}

impl<M> Copier<M> {
    /// Starts [`upload_into`](Self::upload_into) after the work queued so far. Work that is queued
    /// later runs beside it.
    pub fn upload_async<D, S, Source, Target>(
        &self,
        source: Source,
        target: Target,
    ) -> Pending<Source, Target>
    where
        M: Conversion<S, D>,
        S: Clone + Sync + 'static,
        D: DeviceLayout + 'static,
        Source: HostSlice<S> + Send + 'static,
        Target: DevicePtrMut<D> + Send + 'static,
    {
        self.start(source, target, |copier, source, target| copier.upload_into(source, target))
    }

    /// Starts [`download_into`](Self::download_into) after the work queued so far. Work that is
    /// queued later runs beside it.
    pub fn download_async<D, S, Source, Target>(
        &self,
        source: Source,
        target: Target,
    ) -> Pending<Source, Target>
    where
        M: Conversion<S, D>,
        S: DeviceLayout + 'static,
        D: Send + 'static,
        Source: DevicePtr<S> + Send + 'static,
        Target: HostSlice<D> + Send + 'static,
    {
        self.start(source, target, |copier, source, target| copier.download_into(source, target))
    }

    fn start<Source: Send + 'static, Target: Send + 'static>(
        &self,
        source: Source,
        mut target: Target,
        copy: fn(&Self, &Source, &mut Target) -> Result<()>,
    ) -> Pending<Source, Target>
    where
        M: Send + 'static,
    {
        let fork = || -> Result<_> {
            begin_host_copy(&self.stream)?;
            let side = SideStream::new(self.stream.context())?;
            side.join(&self.stream)?;
            Ok((self.on(&side), side))
        };
        let forked = fork();
        Pending(Some(std::thread::spawn(move || {
            let result = forked.and_then(|(copier, side)| {
                let copied = copy(&copier, &source, &mut target);
                // Even a copy that has failed may have queued work that uses the two ends.
                let waited = wait(&side);
                copied.and(waited)
            });
            (source, target, result)
        })))
    }
}
