//! What is logged, and what a logger may do.

use std::sync::{Arc, Mutex, Once};

use cudarc::driver::result;
use device_repr::{Level, Module, ModuleOptions, Policy};
use device_repr_tests::fixtures::{DEVICE, MEMORY};
use device_repr_tests::gpu::{Gpu, ONE};
use device_repr_tests::on_both_drivers;

on_both_drivers! {
    a_warning_is_logged_once_for_each_kernel_and_argument_list,
    a_logger_may_change_the_current_context,
}

type Listener = Box<dyn Fn(String) + Send>;

/// A process has one logger. It passes messages on to the test that has the GPU.
static LOGGER: Logger = Logger(Mutex::new(None));

struct Logger(Mutex<Option<Listener>>);

impl log::Log for Logger {
    fn enabled(&self, _: &log::Metadata) -> bool {
        true
    }

    fn log(&self, record: &log::Record) {
        if let Some(listener) = &*self.0.lock().unwrap() {
            listener(record.args().to_string());
        }
    }

    fn flush(&self) {}
}

/// The warnings that `work` logs. The logger calls `on_warning` for each.
fn warnings(on_warning: fn(), work: impl FnOnce()) -> Vec<String> {
    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| log::set_logger(&LOGGER).unwrap());
    log::set_max_level(log::LevelFilter::Warn);

    let messages = Arc::new(Mutex::new(Vec::new()));
    let recorded = messages.clone();
    *LOGGER.0.lock().unwrap() = Some(Box::new(move |message| {
        recorded.lock().unwrap().push(message);
        on_warning();
    }));
    work();
    *LOGGER.0.lock().unwrap() = None;
    messages.lock().unwrap().clone()
}

#[track_caller]
fn assert_findings(log: &[String], names: &[&str]) {
    assert_eq!(log.len(), names.len(), "{log:?}");
    for (message, name) in log.iter().zip(names) {
        assert!(message.contains(&format!("[{name}]")), "{log:?}");
    }
}

fn a_warning_is_logged_once_for_each_kernel_and_argument_list(gpu: &Gpu) {
    let module = Module::load(&gpu.context, DEVICE).unwrap().with_policy(Policy::lenient());
    let out = gpu.stream.alloc_zeros::<i32>(1).unwrap();
    let launches = || {
        for _ in 0..3 {
            let narrow = module.kernel("narrow").unwrap();
            unsafe {
                narrow.launch(&gpu.stream, ONE, (&out, 1_u32)).unwrap();
                narrow.builder(&gpu.stream).arg(&out).arg(&1_u32).launch(ONE).unwrap();
                narrow.launch(&gpu.stream, ONE, (&out, 1, 2)).unwrap();
                narrow.launch(&gpu.stream, ONE, (&out, 1)).unwrap();
            }
        }
    };
    assert_findings(&warnings(|| (), launches), &["signedness", "extra-argument"]);
}

/// A launch logs at three points: after the types, after the values, and after the dry run.
fn a_logger_may_change_the_current_context(gpu: &Gpu) {
    let leave_context = || unsafe { result::ctx::set_current(std::ptr::null_mut()) }.unwrap();
    let policy = Policy::lenient().with("length-for-pointer", Level::Warn).unwrap();
    let narrow = gpu.kernel("narrow").with_policy(policy.clone());
    let add = gpu.kernel("add").with_policy(policy.clone());
    let module = ModuleOptions::new().dry_run(true).load(&gpu.context, MEMORY).unwrap();
    let fill = module.kernel("fill").unwrap().with_policy(policy);
    let stream = &gpu.stream;
    let mut out = stream.alloc_zeros::<i32>(1).unwrap();
    let mut y = stream.alloc_zeros::<f32>(2).unwrap();

    let log = warnings(leave_context, || unsafe {
        narrow.launch(stream, ONE, (&mut out, 7_u32)).unwrap();
        // With a count of 0 the kernel reads nothing through the length.
        add.launch(stream, ONE, (&mut y, 1024_usize, 1.0_f32, 0_u32)).unwrap();
        fill.launch(stream, ONE, (&mut y.slice_mut(..0), 1_u32)).unwrap();
    });
    assert_findings(&log, &["signedness", "length-for-pointer", "outside-view"]);
    assert_eq!(stream.clone_dtoh(&out).unwrap(), [7]);
}
