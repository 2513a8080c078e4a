//! Sends the messages of DoGet without copying their arrays.
//!
//! tonic would copy each batch into a `FlightData`, and that into its own buffer. So DoGet gives it an
//! empty stream, and the real one in an extension of the response, which becomes the body afterwards.

use std::convert::Infallible;
use std::sync::Arc;

use axum::body::Body;
use axum::http::HeaderMap;
use axum::response::Response;
use bytes::{BufMut, Bytes, BytesMut};
use futures::stream::BoxStream;
use futures::{StreamExt, stream};
use http_body::Frame;
use http_body_util::StreamBody;
use parking_lot::Mutex;
use prost::encoding::{WireType, encode_key, encode_varint};
use tonic::Status;

// The fields of `FlightData`.
const DATA_HEADER: u32 = 2;
const DATA_BODY: u32 = 1000;
/// A shorter piece costs less to copy than to send alone.
const SHORTEST_UNCOPIED: usize = 16 << 10;

/// An Arrow IPC message.
pub(super) struct Message {
    pub(super) header: Bytes,
    pub(super) body: Vec<Bytes>,
}

impl Message {
    pub(super) fn len(&self) -> usize {
        self.header.len() + self.body.iter().map(Bytes::len).sum::<usize>()
    }

    /// As a `FlightData`, behind gRPC's prefix.
    fn pieces(self) -> Result<Vec<Bytes>, Status> {
        let (mut fields, body_length) = (Vec::new(), self.len() - self.header.len());
        encode_key(DATA_HEADER, WireType::LengthDelimited, &mut fields);
        encode_varint(self.header.len() as u64, &mut fields);
        fields.put_slice(&self.header);
        if body_length > 0 {
            encode_key(DATA_BODY, WireType::LengthDelimited, &mut fields);
            encode_varint(body_length as u64, &mut fields);
        }
        let length = u32::try_from(fields.len() + body_length).map_err(|_| {
            Status::resource_exhausted("a row is larger than the 4 GiB that a message can hold")
        })?;

        let (mut pieces, mut copied) = (Vec::new(), BytesMut::new());
        let is_compressed = false;
        copied.put_u8(is_compressed.into());
        copied.put_u32(length);
        copied.put_slice(&fields);
        for piece in self.body {
            if piece.len() < SHORTEST_UNCOPIED {
                copied.put_slice(&piece);
            } else {
                pieces.extend([copied.split().freeze(), piece]);
            }
        }
        pieces.push(copied.freeze());
        pieces.retain(|piece| !piece.is_empty());
        Ok(pieces)
    }
}

type Messages = BoxStream<'static, Result<Message, Status>>;

#[derive(Clone)]
pub(super) struct RealBody(Arc<Mutex<Option<Messages>>>);

impl RealBody {
    pub(super) fn of(messages: Messages) -> Self {
        Self(Arc::new(Mutex::new(Some(messages))))
    }
}

pub(super) async fn with_real_body(mut response: Response) -> Response {
    let Some(messages) = response.extensions_mut().remove::<RealBody>().and_then(|body| body.0.lock().take())
    else {
        return response;
    };
    let frames = stream::unfold(Some(messages), |messages| async move {
        let mut messages = messages?;
        Some(match messages.next().await.map(|message| message?.pieces()) {
            Some(Ok(pieces)) => (pieces.into_iter().map(Frame::data).collect(), Some(messages)),
            Some(Err(status)) => (vec![trailers(&status)], None),
            None => (vec![trailers(&Status::ok(""))], None),
        })
    });
    response.map(|_| Body::new(StreamBody::new(frames.flat_map(stream::iter).map(Ok::<_, Infallible>))))
}

fn trailers(status: &Status) -> Frame<Bytes> {
    let mut headers = HeaderMap::new();
    // The code is written first, and only the message can be refused.
    status.add_header(&mut headers).ok();
    Frame::trailers(headers)
}
