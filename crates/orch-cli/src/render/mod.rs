//! Records as text for people.

mod finding;
mod plan;
mod review;
mod session;

pub(crate) use self::{
    review::review,
    session::{gates, session},
};
