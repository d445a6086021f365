"""How bytes are got out of files, whatever they mean."""
