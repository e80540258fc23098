sources += files('account.c')
