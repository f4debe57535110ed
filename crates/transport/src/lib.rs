//! What touches a network or another process. It knows nothing of models, and its callers need not be asynchronous.

mod background;
mod events;
pub mod http;
pub mod nats;
pub mod proxy;
pub mod services;
pub mod site;
mod web;
