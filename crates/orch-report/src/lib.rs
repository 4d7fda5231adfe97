//! A review or a session as [`markdown`] or as one [`html`] page, and a review as [`sarif`].
//!
//! This crate never reads a file, a clock or the network, so the same record always gives the same
//! report. It never trusts a record's text either: markup and terminal escapes in file names, code
//! and model text are shown, and do nothing.
//!
//! ```
//! use orch_core::review::{Finding, Review, ReviewStatus, Severity};
//!
//! let finding = Finding::new("pay.py", Severity::Critical, "A refund is paid <b>twice</b>.");
//! let mut review =
//!     Review { status: ReviewStatus::Completed, findings: vec![finding], ..Review::default() };
//! review.conclude();
//!
//! assert!(orch_report::markdown::review(&review).starts_with("# Changes requested"));
//! assert!(orch_report::html::review(&review, &[]).contains("&lt;b&gt;twice"));
//! assert!(orch_report::sarif::review(&review).contains(r#""level": "error""#));
//! ```

pub mod html;
pub mod markdown;
mod outline;
pub mod sarif;
