//! CubeCL's queue to the device's thread, which starts on its tasks only when it has 32 of them.

use std::sync::Arc;

use burn::backend::{DeviceHandle, DeviceId, DeviceService, ServerUtilitiesHandle};
use cubecl::client::Client;

/// All services of a device share the queue. A client can flush it only by waiting for the thread.
struct Idle;

impl DeviceService for Idle {
    fn init(_: DeviceId) -> Self {
        Self
    }

    fn utilities(&self) -> ServerUtilitiesHandle {
        Arc::new(())
    }
}

pub(super) struct Queue(DeviceHandle<Idle>);

impl Queue {
    pub fn of(client: &Client) -> Self {
        Self(DeviceHandle::new(client.service_id().device))
    }

    /// Lets the device start on the tasks so far, while this thread prepares the next.
    pub fn hand_over(&self) {
        self.0.flush_queue();
    }
}
