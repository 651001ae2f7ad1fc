"""The choice between the encoder and cepstra, which every kind of search offers."""

from typing import Literal, TypeAlias

from speechmce.errors import SpeechMCEError

FrontEndName: TypeAlias = Literal["encoder", "mfcc"]


def uses_encoder(front_end: str, encoder: object) -> bool:
    """Whether `front_end` names the encoder. An `encoder` that would go unused is refused."""
    if front_end not in ("encoder", "mfcc"):
        raise SpeechMCEError(f'There is no front end "{front_end}". Use encoder or mfcc.')
    if front_end == "mfcc" and encoder is not None:
        raise SpeechMCEError("This search uses no encoder. Leave out --encoder.")
    return front_end == "encoder"
