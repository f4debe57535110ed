//! What touches a network. It moves bytes and knows nothing of agents, and its callers need not be asynchronous.

mod background;
pub mod http;
pub mod nats;
