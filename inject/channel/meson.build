channel_sources = files('channel.c', 'frame_rule.c', 'objects.c', 'stack.c')
