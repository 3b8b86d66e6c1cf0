"""From what users bring (files, frames, arrays) to the checked arrays that the engines take."""
