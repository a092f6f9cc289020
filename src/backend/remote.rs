//! Sends an op to Burn's remote server, and runs it there.

use burn::backend::ir::{BackendIr, CustomOpIr, HandleContainer, OperationIr, ScalarIr};
use burn::backend::{DispatchDevice, RemoteDevice};
use burn_router::{BackendRouter, CustomOpRegistry, RouterChannel, RouterClient};

use super::fusion::Queue;
use super::operands::Operand;
use super::{ExtraOps, Operands, ir};
use crate::op::{Op, Spec};

impl<C: RouterChannel> ExtraOps for BackendRouter<C> {
    fn run(op: Op, outputs: Vec<Spec>, inputs: Operands<Self>) -> Operands<Self> {
        let inputs = inputs.into_vec();
        let client = inputs[0].client.clone();
        let inputs = inputs.into_iter().map(|tensor| tensor.into_ir());
        let ir = ir::describe(encode(&op), inputs, outputs, || client.create_empty_handle());
        Operands::new(client.register(OperationIr::Custom(ir)))
    }
}

impl<C: RouterChannel> Queue for BackendRouter<C> {
    fn scalars(op: &Op) -> Vec<ScalarIr> {
        encode(op)
    }
}

/// Lets a remote server run every op of this crate, on the backend `B` of its devices: `Cube` for
/// any GPU, `Flex` or `NdArray`. It needs the `remote` feature and that of the backend. PyTorch has
/// no equivalent.
///
/// ```
/// use burn::backend::Flex;
/// use burn::server::{CustomOpRegistry, RemoteServer};
/// use burn::tensor::Device;
///
/// let mut ops = CustomOpRegistry::<Flex>::new();
/// burn_extra_ops::register_ops(&mut ops);
/// let server = RemoteServer::new([Device::flex()]).with_custom_ops(ops);
/// // `server.serve(transport)` then answers clients until Ctrl+C.
/// ```
///
/// # Panics
///
/// The call itself never does. A request that is malformed, or does not fit its tensors, panics on
/// the thread of its session, so Burn logs the reason and ends that session alone.
#[allow(private_bounds)] // The trait's one method is not for callers.
pub fn register_ops<B: BackendIr + ExtraOps>(registry: &mut CustomOpRegistry<B>) {
    registry.register(ir::ID, |handles, request, _| answer::<B>(request, handles));
}

fn answer<B: BackendIr + ExtraOps>(request: &CustomOpIr, handles: &mut HandleContainer<B::Handle>) {
    if *request == greeting() {
        return;
    }
    ir::execute::<B>(request, handles, |outputs, inputs| {
        // The tensors' own shapes count, and not those that the request claims for them.
        let specs: Vec<_> = inputs.0.iter().map(Operand::spec).collect();
        match decode(&request.scalars).and_then(|op| op.check(&specs, &outputs).map(|()| op)) {
            Ok(op) => B::run(op, outputs, inputs),
            Err(reason) => panic!("{} refuses a malformed request: {reason}", ir::ID),
        }
    });
}

/// MessagePack in 64-bit words, as scalars are all that the IR carries.
fn encode(op: &Op) -> Vec<ScalarIr> {
    let mut bytes = rmp_serde::to_vec(op).expect("an op is plain data");
    bytes.resize(bytes.len().next_multiple_of(8), 0);
    bytes.as_chunks().0.iter().map(|&word| ScalarIr::UInt(u64::from_le_bytes(word))).collect()
}

fn decode(scalars: &[ScalarIr]) -> Result<Op, String> {
    let word = |scalar: &ScalarIr| match *scalar {
        ScalarIr::UInt(word) => Ok(word.to_le_bytes()),
        other => Err(format!("{other:?} is not a word of an op")),
    };
    let words: Vec<_> = scalars.iter().map(word).collect::<Result<_, _>>()?;
    rmp_serde::from_slice(words.as_flattened()).map_err(|error| format!("unknown op: {error}"))
}

pub(crate) fn as_remote(device: &DispatchDevice) -> Option<&RemoteDevice> {
    match device {
        DispatchDevice::Remote(device) => Some(device),
        #[cfg(feature = "autodiff")]
        DispatchDevice::Autodiff(device) => as_remote(device),
        #[allow(unreachable_patterns)]
        _ => None,
    }
}

/// A request that does nothing on a server that has the ops.
fn greeting() -> CustomOpIr {
    CustomOpIr::new(ir::ID, &[], &[])
}

/// Checks, once for each remote device, that its server has the ops. Burn ends the session on an
/// op that it lacks, and gives the client no reason. Browsers cannot wait for the answer.
#[cfg(not(target_family = "wasm"))]
pub(crate) fn greet(device: &DispatchDevice) -> Result<(), String> {
    use std::sync::{Mutex, PoisonError};

    use burn::backend::{Backend, Remote};
    use burn::remote::CustomOpClient;

    /// Burn never opens a second session for a device, so a failure is as final as a success.
    static ANSWERS: Mutex<Vec<(RemoteDevice, Result<(), String>)>> = Mutex::new(Vec::new());
    let answers = || ANSWERS.lock().unwrap_or_else(PoisonError::into_inner);

    let Some(device) = as_remote(device) else { return Ok(()) };
    if let Some((_, answer)) = answers().iter().find(|(known, _)| known == device) {
        return answer.clone();
    }
    // An earlier failure is not to be taken for a missing op.
    Remote::sync(device).map_err(|error| format!("the remote device failed: {error}"))?;
    CustomOpClient::new(device).register(greeting());
    let answer = Remote::sync(device).map_err(|_| {
        format!(
            "the remote server ended the session when asked for {}: build it with that version, \
             and pass it a registry from `burn_extra_ops::register_ops`",
            ir::ID
        )
    });
    answers().push((device.clone(), answer.clone()));
    answer
}
