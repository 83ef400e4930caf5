def hidden():
    import settings

    return settings.HIDDEN
