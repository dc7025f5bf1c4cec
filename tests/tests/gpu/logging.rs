//! What is logged, and what a logger may do.

use std::process::Command;
use std::sync::{Arc, Mutex, Once};

use cudarc::driver::result;
use device_repr::{Level, Module, ModuleOptions, Policy};
use device_repr_tests::fixtures::binary::TYPED;
use device_repr_tests::fixtures::{DEVICE, MEMORY};
use device_repr_tests::gpu::{Gpu, ONE, shape};
use device_repr_tests::on_both_drivers;

on_both_drivers! {
    a_warning_is_logged_once_for_each_kernel_and_argument_list,
    one_warning_hides_no_other_argument_and_no_write,
    a_variable_of_the_other_sign_warns_once_and_has_to_keep_its_value,
    a_logger_may_change_the_current_context,
    the_debug_log_says_once_what_the_dry_run_did_not_see,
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
pub fn warnings(on_warning: fn(), work: impl FnOnce()) -> Vec<String> {
    messages(log::LevelFilter::Warn, on_warning, work)
}

fn messages(level: log::LevelFilter, on_message: fn(), work: impl FnOnce()) -> Vec<String> {
    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| log::set_logger(&LOGGER).unwrap());
    log::set_max_level(level);

    let messages = Arc::new(Mutex::new(Vec::new()));
    let recorded = messages.clone();
    *LOGGER.0.lock().unwrap() = Some(Box::new(move |message| {
        recorded.lock().unwrap().push(message);
        on_message();
    }));
    work();
    *LOGGER.0.lock().unwrap() = None;
    log::set_max_level(log::LevelFilter::Warn);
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

fn one_warning_hides_no_other_argument_and_no_write(gpu: &Gpu) {
    // The threads of `shift_down` race, but only the warnings matter here.
    if gpu.is_simulated() {
        gpu.simulator().allow("global-race").unwrap();
    }
    let module = Module::load(&gpu.context, MEMORY).unwrap().with_policy(Policy::lenient());
    let (copy, shift) = (module.kernel("copy").unwrap(), module.kernel("shift_down").unwrap());
    let (stream, block) = (gpu.new_stream(), shape((1, 1, 1), (32, 1, 1)));
    let (mut y, x) =
        (stream.alloc_zeros::<f32>(64).unwrap(), stream.alloc_zeros::<f32>(64).unwrap());
    let log = warnings(
        || (),
        || {
            for n in [8_u32, 9, 20, 21] {
                unsafe { copy.launch(&stream, block, (&mut y.slice_mut(..16), &x.slice(..7), n)) }
                    .unwrap();
            }
            for n in [16_u32, 16, 20, 21] {
                unsafe { shift.launch(&stream, block, (&mut y.slice_mut(..16), n)) }.unwrap();
            }
            for _ in 0..2 {
                unsafe { shift.launch(&stream, block, (&y, 1_u32)) }.unwrap();
            }
        },
    );
    let expected = [
        "`x`: the kernel reads element 7, and the view has 7 [outside-view]",
        "`y`: the kernel writes element 19, and the view has 16 [out-of-bounds]",
        "`y`: the kernel reads element 16, and the view has 16 [outside-view]",
        "`y`: the kernel writes element 19, and the view has 16 [out-of-bounds]",
        "`y`: the kernel writes element 0, and the buffer is borrowed with `&`",
    ];
    assert_eq!(log.len(), expected.len(), "{log:?}");
    for (message, finding) in log.iter().zip(expected) {
        assert!(message.contains(finding) && message.matches("warning:").count() == 1, "{message}");
    }
}

fn a_variable_of_the_other_sign_warns_once_and_has_to_keep_its_value(gpu: &Gpu) {
    let module = Module::load(&gpu.context, TYPED).unwrap();
    let write = |module: &Module, value: i32| module.symbol("launches")?.write(&gpu.stream, &value);
    let log = warnings(|| (), || (0..3).for_each(|value| write(&module, value).unwrap()));
    assert_findings(&log, &["signedness"]);
    gpu.refused(write(&module, -1), &["sign-change"]);
    assert_eq!(module.symbol::<u32>("launches").unwrap().read(&gpu.stream).unwrap(), 2);
    write(&module.with_policy(Policy::lenient()), -1).unwrap();
}

/// A logger cannot be removed, so this test runs itself in a process that has none.
#[test]
fn a_warning_goes_to_standard_error_only_where_there_is_no_logger() {
    const CHILD: &str = "DEVICE_REPR_TEST_CHILD";
    if let Some(child) = std::env::var_os(CHILD) {
        if child != "none" {
            log::set_logger(&LOGGER).unwrap();
        }
        if child == "on" {
            log::set_max_level(log::LevelFilter::Warn);
        }
        let gpu = Gpu::simulated();
        let mut out = gpu.stream.alloc_zeros::<i32>(1).unwrap();
        return (0..3).for_each(|_| gpu.run("narrow", (&mut out, 1_u32)).unwrap());
    }
    for (logger, expected) in [("none", 1), ("on", 0), ("off", 0)] {
        let output = Command::new(std::env::current_exe().unwrap())
            .arg("a_warning_goes_to_standard_error_only_where_there_is_no_logger")
            .env(CHILD, logger)
            .output()
            .unwrap();
        let errors = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.success(), "{errors}");
        assert_eq!(errors.matches("[signedness]").count(), expected, "{logger}: {errors}");
    }
}

fn the_debug_log_says_once_what_the_dry_run_did_not_see(gpu: &Gpu) {
    let (module, stream) = (Module::load(&gpu.context, MEMORY).unwrap(), &gpu.stream);
    let [mut y, table] = [(); 2].map(|()| stream.alloc_zeros::<f32>(8).unwrap());
    let index = stream.alloc_zeros::<i32>(8).unwrap();
    let mut log = messages(
        log::LevelFilter::Debug,
        || {},
        || unsafe {
            for threads in 1..4 {
                let config = shape((1, 1, 1), (threads, 1, 1));
                module.kernel("fill").unwrap().launch(stream, config, (&mut y, threads)).unwrap();
                module
                    .kernel("gather")
                    .unwrap()
                    .launch(stream, config, (&mut y, &table, &index))
                    .unwrap();
            }
        },
    );
    log.retain(|message| message.contains("dry run"));
    let expected = [
        "launch of `fill` accepted\n  checked against: a dry run of the kernel's body",
        "launch of `gather` accepted\n  checked against: a dry run of the kernel's body\n  \
         not checked: any access to argument 2 (`table`), since the address depends on data",
    ];
    assert_eq!(log, expected);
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
    assert_findings(&log, &["signedness", "length-for-pointer", "out-of-bounds"]);
    assert_eq!(stream.clone_dtoh(&out).unwrap(), [7]);
}
