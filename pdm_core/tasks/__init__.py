"""The learning tasks: health (onset and stage), diagnosis and remaining life."""
