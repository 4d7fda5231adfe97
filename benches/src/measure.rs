//! Timing a program, and taking turns so that noise falls on all alike.

use std::{fmt, fs, process::Command, time::Instant};

/// What one run took.
#[derive(Clone, Copy, Default)]
pub(crate) struct Cost {
    pub(crate) seconds: f64,
    /// The peak resident memory of the largest of its processes, or zero if that was not measured.
    pub(crate) mib: f64,
}

impl Cost {
    /// The wall time of `work`.
    pub(crate) fn of<T>(work: impl FnOnce() -> T) -> (Self, T) {
        let start = Instant::now();
        let result = work();
        (Self { seconds: start.elapsed().as_secs_f64(), mib: 0.0 }, result)
    }

    pub(crate) fn time(self) -> String {
        match self.seconds * 1000.0 {
            ms @ ..10.0 => format!("{ms:.1} ms"),
            ms @ ..1000.0 => format!("{ms:.0} ms"),
            _ => format!("{:.2} s", self.seconds),
        }
    }

    pub(crate) fn memory(self) -> String {
        format!("{:.0} MiB", self.mib)
    }

    pub(crate) fn median(samples: &[Self]) -> Self {
        let middle = |field: fn(&Self) -> f64| {
            let mut values: Vec<_> = samples.iter().map(field).collect();
            values.sort_by(f64::total_cmp);
            values[values.len() / 2]
        };
        Self { seconds: middle(|it| it.seconds), mib: middle(|it| it.mib) }
    }
}

impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.time())?;
        if self.mib > 0.0 { write!(f, ", {}", self.memory()) } else { Ok(()) }
    }
}

/// Runs each of `rivals` in turn, `rounds` times over, and gives their medians.
pub(crate) fn side_by_side<const N: usize>(
    rounds: usize,
    rivals: [&dyn Fn() -> Cost; N],
) -> [Cost; N] {
    let rounds: Vec<_> = (0..rounds).map(|_| rivals.map(|rival| rival())).collect();
    std::array::from_fn(|at| Cost::median(&Vec::from_iter(rounds.iter().map(|round| round[at]))))
}

/// A program that is about to be measured, and how it must end.
#[must_use]
pub(crate) struct Run {
    command: Command,
    code: i32,
    says: String,
}

impl Run {
    pub(crate) fn new(command: Command) -> Self {
        Self { command, code: 0, says: String::new() }
    }

    /// It must exit with `code`, and not with 0.
    pub(crate) fn exits(self, code: i32) -> Self {
        Self { code, ..self }
    }

    /// It must print `text`.
    pub(crate) fn says(self, text: impl Into<String>) -> Self {
        Self { says: text.into(), ..self }
    }

    /// Its wall time.
    pub(crate) fn time(self) -> Cost {
        self.finish().0
    }

    /// What it prints.
    pub(crate) fn output(self) -> String {
        self.finish().1
    }

    /// Its wall time and memory. GNU time starts it, which adds a little to the first.
    pub(crate) fn cost(self) -> Cost {
        let dir = self.command.get_current_dir().expect("it runs in a repository");
        let report = dir.with_file_name("peak");
        let mut command = Command::new("time");
        command.args(["--quiet", "--format=%M", "--output"]).arg(&report);
        command.arg(self.command.get_program()).args(self.command.get_args());
        let vars = self.command.get_envs().filter_map(|(name, value)| Some((name, value?)));
        command.current_dir(dir).env_clear().envs(vars);

        let cost = Self { command, ..self }.time();
        let kib: f64 = fs::read_to_string(report).expect("a report").trim().parse().expect("KiB");
        Cost { mib: kib / 1024.0, ..cost }
    }

    fn finish(mut self) -> (Cost, String) {
        let (cost, output) = Cost::of(|| self.command.output().expect("the program starts"));
        let stdout = String::from_utf8_lossy(&output.stdout).into_owned();
        assert!(
            output.status.code() == Some(self.code) && stdout.contains(&self.says),
            "{:?} should exit with {} and say {:?}, but had {}:\n{stdout:.2000}\n{:.2000}",
            self.command,
            self.code,
            self.says,
            output.status,
            String::from_utf8_lossy(&output.stderr),
        );
        (cost, stdout)
    }
}
