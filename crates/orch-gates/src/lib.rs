//! Gates: the commands that decide whether a tree works, and the set-up that they need.
//!
//! This crate never runs git, never reads settings, and never takes a missing toolchain for a pass
//! or for a fault in the code. Its caller lists the [`Files`] of a tree and decides, through a
//! [`Launcher`](orch_process::Launcher), how far the commands are isolated.
//!
//! ```
//! use orch_core::{policy::GatePolicy, session::Scope};
//! use orch_gates::{Files, select};
//!
//! let files = [("api/go.mod", "module api"), ("api/main.go", ""), ("tools/release.py", "")];
//! let files = Files::from_iter(files);
//! let gates = select(&GatePolicy::default(), &Scope::Integration, &files, &files)?;
//!
//! let names: Vec<_> = gates.iter().map(|gate| gate.name.as_str()).collect();
//! assert_eq!(names, ["go:api", "python"]);
//! # Ok::<(), orch_gates::Error>(())
//! ```

mod classes;
mod copy;
mod detect;
mod ending;
mod environment;
mod error;
mod excerpt;
mod files;
mod gate;
mod guess;
mod installers;
mod private;
mod python;
mod run;
mod select;
mod setup;
mod shell;
mod stores;
mod toolchain;
mod weaken;

pub use classes::PathClass;
pub use copy::{Copies, inside};
pub use environment::{Port, environment};
pub use error::{Error, Result};
pub use excerpt::excerpt;
pub use files::Files;
pub use gate::Gate;
pub use guess::{TestCommand, guess_test_command};
pub use private::Private;
pub use run::Runner;
pub use select::select;
pub use setup::Setup;
pub use stores::with_private_installs;
pub use toolchain::{Missing, preflight};
pub use weaken::weakenings;
