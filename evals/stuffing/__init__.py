"""Does a model obey an old request that is recalled beside the fact it needs?"""
